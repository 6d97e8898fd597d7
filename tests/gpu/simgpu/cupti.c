/* CUPTI's activity API: records of the work that was queued while their kind was enabled. */
#include "sim.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { NO_MORE_RECORDS = 12, INSUFFICIENT_PRIVILEGES = 35 };

typedef struct { /* the fields of CUpti_ActivityKernel9 that have a value here; copies and fills begin alike */
    uint32_t kind, before[3];
    uint64_t start, end, between[9];
    const char *name;
    uint64_t after[12];
} Record;

static void (*request)(uint8_t **buffer, size_t *size, size_t *most_records);
static void (*complete)(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t filled);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t size, filled, dropped;
static int enabled[64], has_traced;

/* CUPTI's clock has another origin than the monotonic one. */
static uint64_t nanoseconds(double seconds) { return 1700000000000000000ULL + (uint64_t)(seconds * 1e9); }

static void hand_back(void) {
    if (buffer) complete(NULL, 0, buffer, size, filled);
    buffer = NULL;
    filled = 0;
}

void record(int kind, const char *name, double start, double end) {
    if (has_traced)
        for (double until = now() + setting("SIMGPU_TRACE_US", 2) * 1e-6; now() < until;) {}
    if (!enabled[kind]) return;
    if (setting_is("SIMGPU_CUPTI", "crashes")) abort();
    if (setting_is("SIMGPU_CUPTI", "overlong")) end += end - start;
    pthread_mutex_lock(&lock);
    size_t most_records;
    if (buffer && filled + sizeof(Record) > size) hand_back();
    if (!buffer) request(&buffer, &size, &most_records);
    if (setting_is("SIMGPU_CUPTI", "drops") && filled) {
        dropped++;
    } else {
        *(Record *)(buffer + filled) = (Record){kind, .start = nanoseconds(start), nanoseconds(end), .name = name};
        filled += sizeof(Record);
    }
    pthread_mutex_unlock(&lock);
}

int cuptiActivityRegisterCallbacks(void *to_request, void *to_complete) { request = to_request; complete = to_complete; return 0; }
int cuptiActivityEnable(int kind) {
    if (setting_is("SIMGPU_CUPTI", "refused")) return INSUFFICIENT_PRIVILEGES;
    has_traced = enabled[kind] = 1;
    return 0;
}
int cuptiActivityDisable(int kind) { return enabled[kind] = 0; }
int cuptiActivityFlushAll(uint32_t flags) {
    pthread_mutex_lock(&lock);
    hand_back();
    pthread_mutex_unlock(&lock);
    return 0;
}
int cuptiActivityGetNextRecord(Record *records, size_t bytes, Record **next) {
    Record *following = *next ? *next + 1 : records;
    if (following >= records + bytes / sizeof(Record)) return NO_MORE_RECORDS;
    *next = following;
    return 0;
}
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) { *count = dropped; dropped = 0; return 0; }
int cuptiGetTimestamp(uint64_t *moment) { *moment = nanoseconds(now()); return 0; }
int cuptiGetResultString(int status, const char **text) {
    *text = status == INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" : "CUPTI_ERROR_UNKNOWN";
    return 0;
}
