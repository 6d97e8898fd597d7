/* NVML. It lists the cards in the opposite order to CUDA and ignores CUDA_VISIBLE_DEVICES. */
#include "sim.h"
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9 };

#define READS(name, value) int name(const Card *card, unsigned *out) { *out = value; return 0; }
#define READS_KIND(name, value) int name(const Card *card, int kind, unsigned *out) { *out = value; return 0; }

static int mode_is(const char *mode) { return setting_is("SIMGPU_NVML", mode); }

int nvmlInitWithFlags(unsigned flags) { return mode_is("broken") ? DRIVER_NOT_LOADED : 0; }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int error) { return "simulated NVML error"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "%d.54.15", DRIVER); return 0; }
int nvmlSystemGetNVMLVersion(char *text, unsigned size) { snprintf(text, size, "%d.%d.54.15", CUDA_VERSION / 1000, DRIVER); return 0; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = CUDA_VERSION; return 0; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }

int nvmlDeviceGetCount_v2(unsigned *count) { *count = card_count(); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Card **card) {
    if (index >= (unsigned)card_count()) return INVALID_ARGUMENT;
    *card = &cards[card_count() - 1 - index];
    return 0;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, const Card **card) {
    for (*card = cards; *card < cards + card_count(); ++*card)
        if (!strcmp(uuid, (*card)->uuid)) return 0;
    return NOT_FOUND;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, const Card **card) {
    for (*card = cards; *card < cards + card_count(); ++*card)
        if (strstr(id, (*card)->pci + 4)) return 0;
    return NOT_FOUND;
}
int nvmlDeviceGetName(const Card *card, char *text, unsigned size) { snprintf(text, size, "%s", card_name(card - cards)); return 0; }
int nvmlDeviceGetUUID(const Card *card, char *text, unsigned size) { snprintf(text, size, "%s", card->uuid); return 0; }
int nvmlDeviceGetMigMode() { return NOT_SUPPORTED; }
int nvmlDeviceGetCudaComputeCapability(const Card *card, int *major, int *minor) {
    int capability = setting("SIMGPU_CAPABILITY", 80);
    *major = capability / 10;
    *minor = capability % 10;
    return 0;
}

int nvmlDeviceGetMemoryInfo(const Card *card, struct { uint64_t total, free, used; } *memory) {
    if (mode_is("denied")) return NO_PERMISSION;
    memory->total = card_bytes();
    memory->used = fmin(RESERVED_BYTES + card_used(card - cards), card_bytes());
    memory->free = memory->total - memory->used;
    return 0;
}
#if DRIVER >= 510
int nvmlDeviceGetMemoryInfo_v2(const Card *card, struct { unsigned version; uint64_t total, reserved, free, used; } *memory) {
    if (mode_is("denied")) return NO_PERMISSION;
    memory->total = card_bytes();
    memory->reserved = RESERVED_BYTES;
    memory->used = card_used(card - cards);
    memory->free = memory->total - memory->reserved - memory->used;
    return 0;
}
#endif

typedef struct { unsigned pid; uint64_t bytes; unsigned gpu_instance, compute_instance; } ProcessInfo;

/* Under MPS, our own processes are in a list of their own, and its server stands for them in the plain one. */
static int list_processes(const Card *card, int of_mps, size_t record_bytes, unsigned *room, char *out) {
    if (mode_is("denied")) return NO_PERMISSION;
    Process all[MOST_LISTED];
    unsigned count = 0;
    for (int i = 0, total = card_processes(card - cards, all); i < total; i++)
        if ((setting("SIMGPU_MPS", 0) && kill(all[i].pid, 0) == 0) == of_mps) all[count++] = all[i];
    unsigned fits = count <= *room;
    *room = count;
    if (!fits) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < count; i++) {
        uint64_t bytes = mode_is("wsl") ? UINT64_MAX : mode_is("zero") ? 0 : all[i].bytes[card - cards];
        *(ProcessInfo *)(out + i * record_bytes) = (ProcessInfo){all[i].pid + (mode_is("container") ? 5000000 : 0), bytes, ~0u, ~0u};
    }
    return 0;
}
#define LISTS(name, of_mps, record_bytes) int name(const Card *card, unsigned *room, char *out) { return list_processes(card, of_mps, record_bytes, room, out); }
LISTS(nvmlDeviceGetComputeRunningProcesses_v2, 0, sizeof(ProcessInfo))
LISTS(nvmlDeviceGetMPSComputeRunningProcesses_v2, 1, sizeof(ProcessInfo))
int nvmlDeviceGetGraphicsRunningProcesses_v2(const Card *card, unsigned *room) { *room = 0; return 0; }
#if DRIVER >= 510
#define V3_BYTES (sizeof(ProcessInfo) + (DRIVER == 535 ? 8 : 0)) /* 535.43 to 535.86 lengthened the record */
LISTS(nvmlDeviceGetComputeRunningProcesses_v3, 0, V3_BYTES)
LISTS(nvmlDeviceGetMPSComputeRunningProcesses_v3, 1, V3_BYTES)
int nvmlDeviceGetGraphicsRunningProcesses_v3() __attribute__((alias("nvmlDeviceGetGraphicsRunningProcesses_v2")));
#endif
int nvmlSystemGetProcessName(unsigned pid, char *text, unsigned size) {
    snprintf(text, size, pid == MPS_SERVER_PID ? "nvidia-cuda-mps-server" : pid == DESKTOP_PID ? "/usr/libexec/gnome-remote-desktop-daemon" : "python");
    return 0;
}
/* Only a process that has worked has a sample. With SIMGPU_DESKTOP=2 the desktop's does, unseen by the card's own figure. */
int nvmlDeviceGetProcessUtilization(const Card *card, struct { unsigned pid; uint64_t moment; unsigned percent[4]; } *samples, unsigned *room) {
    if (setting("SIMGPU_DESKTOP", 0) != 2) return NOT_FOUND;
    *room = 1;
    if (!samples) return INSUFFICIENT_SIZE;
    samples->pid = DESKTOP_PID;
    samples->percent[0] = 60;
    return 0;
}

enum { GPU_IDLE = 0x1, POWER_CAP = 0x4, MEMORY_CLOCK = 2 };

/* The power cap holds only while the card works. */
int nvmlDeviceGetCurrentClocksThrottleReasons(const Card *card, uint64_t *reasons) {
    *reasons = setting("SIMGPU_THROTTLE", 0);
    if (!is_working(card - cards)) *reasons = *reasons & ~POWER_CAP | GPU_IDLE;
    return 0;
}
#if DRIVER >= 535
int nvmlDeviceGetCurrentClocksEventReasons() __attribute__((alias("nvmlDeviceGetCurrentClocksThrottleReasons")));
#endif
int nvmlDeviceGetUtilizationRates(const Card *card, unsigned rates[2]) { rates[0] = rates[1] = setting("SIMGPU_NEIGHBOUR_MIB", 0) ? 90 : 0; return 0; }
int nvmlDeviceGetTotalEnergyConsumption(const Card *card, uint64_t *millijoules) {
    if (setting("SIMGPU_CAPABILITY", 80) < 70) return NOT_SUPPORTED;
    *millijoules = read_counter(card - cards) * 1000;
    return 0;
}
READS(nvmlDeviceGetPowerUsage, 1000 * (setting("SIMGPU_CAPABILITY", 80) > 80 ? watts_of_the_last_second(card - cards) : watts_now(card - cards)))
int nvmlDeviceGetFieldValues(const Card *card, int count, struct { unsigned field, scope; int64_t moment, latency; int type, status; uint64_t value; } *fields) {
    for (int i = 0; i < count; i++) {
        fields[i].status = fields[i].field == 186 && DRIVER >= 530 ? 0 : NOT_SUPPORTED; /* NVML_FI_DEV_POWER_INSTANT */
        fields[i].type = 1;
        fields[i].value = fields[i].status ? 0 : 1000 * watts_now(card - cards);
    }
    return 0;
}
/* A laptop has no limit to set, and moves the one that it enforces. */
int nvmlDeviceGetPowerManagementLimit(const Card *card, unsigned *milliwatts) { *milliwatts = 300000; return setting("SIMGPU_LAPTOP", 0) ? NOT_SUPPORTED : 0; }
READS(nvmlDeviceGetEnforcedPowerLimit, setting("SIMGPU_LAPTOP", 0) ? 80000 + 1000 * ((long)now() % 35) : 300000)
READS(nvmlDeviceGetIndex, card_count() - 1 - (card - cards))
READS(nvmlDeviceGetComputeMode, compute_mode())
READS(nvmlDeviceGetDisplayActive, setting("SIMGPU_DESKTOP", 0) > 0)
READS_KIND(nvmlDeviceGetMaxClockInfo, FULL_MHZ)
READS_KIND(nvmlDeviceGetClockInfo, kind == MEMORY_CLOCK ? 1215 : clock_of(card - cards))
READS_KIND(nvmlDeviceGetTemperature, 55)
