/* The driver's contexts, each thread's stack of them, and the driver calls that need a current one. */
#include "sim.h"
#include <pthread.h>
#include <stdlib.h>

enum { NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, CONTEXT_IS_DESTROYED = 709 };

#define STARTED if (!is_started()) return NOT_INITIALIZED
#define ON_DEVICE(device) STARTED; if (card_of(device) < 0) return INVALID_DEVICE
#define IN_CONTEXT STARTED; if (!depth) return INVALID_CONTEXT; if (!current_context()->is_active) return CONTEXT_IS_DESTROYED
#define POOL_CHUNK (32 * MIB) /* by which cudaMallocAsync's pool grows */

static Context primaries[MAX_CARDS] = {{0, 1}, {1, 1}};
static int held_by_runtime[MAX_CARDS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread Context *stack[64];
static __thread int depth;

Context *current_context(void) { return depth ? stack[depth - 1] : NULL; }

static void set_current(Context *context) {
    if (depth) depth--;
    if (context) stack[depth++] = context;
}

static int retain(int device, int by_runtime) {
    Context *primary = &primaries[device];
    pthread_mutex_lock(&lock);
    int error = primary->is_active ? 0 : open_card(device);
    if (!error) {
        primary->is_active = 1;
        primary->references += !(by_runtime && held_by_runtime[device]);
        held_by_runtime[device] |= by_runtime;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

/* As in CUDA 11, cudaSetDevice creates nothing. The first call that needs the context does. */
void choose_primary(int ordinal) { set_current(&primaries[ordinal]); }

Context *runtime_context(void) {
    Context *context = depth ? current_context() : &primaries[current_ordinal()];
    int device = context->ordinal;
    if (context->is_primary && !(context->is_active && held_by_runtime[device]) && retain(device, 1)) return NULL;
    set_current(context);
    return context;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    ON_DEVICE(device);
    *flags = 0;
    *active = primaries[device].is_active;
    return 0;
}
int cuDevicePrimaryCtxRetain(Context **context, int device) { ON_DEVICE(device); *context = &primaries[device]; return retain(device, 0); }
int cuDevicePrimaryCtxRelease_v2(int device) {
    ON_DEVICE(device);
    if (!primaries[device].references) return INVALID_CONTEXT;
    if (!__sync_sub_and_fetch(&primaries[device].references, 1)) {
        primaries[device].is_active = 0;
        close_card(device);
    }
    return 0;
}
int cuCtxCreate_v2(Context **context, unsigned flags, int device) {
    ON_DEVICE(device);
    int error = open_card(device);
    if (error) return error;
    stack[depth++] = *context = malloc(sizeof(Context));
    **context = (Context){.ordinal = device, .is_active = 1};
    return 0;
}
int cuCtxDestroy_v2(Context *context) {
    STARTED;
    if (context == current_context()) depth--;
    context->is_active = 0;
    close_card(context->ordinal);
    return 0;
}
int cuCtxGetCurrent(Context **context) { STARTED; *context = current_context(); return 0; }
int cuCtxSetCurrent(Context *context) { STARTED; set_current(context); return 0; }
int cuCtxPushCurrent_v2(Context *context) { STARTED; if (!context) return INVALID_CONTEXT; stack[depth++] = context; return 0; }
int cuCtxPopCurrent_v2(Context **context) {
    STARTED;
    if (!depth) return INVALID_CONTEXT;
    if (context) *context = current_context();
    depth--;
    return 0;
}
int cuCtxSynchronize(void) { IN_CONTEXT; return synchronize(current_context()); }
int cuStreamCreate(void **stream, unsigned flags) { IN_CONTEXT; *stream = calloc(1, 64); return 0; }
int cuCtxGetDevice(int *device) { IN_CONTEXT; *device = current_context()->ordinal; return 0; }
int cuLaunchKernel(const char *function) { IN_CONTEXT; return launch(function ? function : "kernel", 0); }
int cuMemsetD8_v2(void *pointer, unsigned char value, size_t bytes) { IN_CONTEXT; return move(FILL, bytes); }
int cuMemAlloc_v2(void **pointer, size_t bytes) { IN_CONTEXT; return allocate(pointer, bytes); }
int cuMemFree_v2(void *pointer) { IN_CONTEXT; release(pointer); return 0; }

/* A device's pool takes memory in large chunks, and knows how much of them is in use. Its blocks cannot be read. */
typedef struct { uint64_t reserved, used; } Pool;
static Pool pools[MAX_CARDS];

int cuDeviceGetMemPool(Pool **pool, int device) { ON_DEVICE(device); *pool = &pools[device]; return 0; }
int cuMemPoolGetAttribute(Pool *pool, int key, uint64_t *value) {
    STARTED;
    if (key != 5 && key != 7) return 1;
    *value = key == 5 ? pool->reserved : pool->used;
    return 0;
}
int cuMemAllocAsync(size_t **block, size_t bytes, void *stream) {
    IN_CONTEXT;
    Pool *pool = &pools[current_context()->ordinal];
    for (void *chunk; pool->used + bytes > pool->reserved; pool->reserved += POOL_CHUNK)
        if (allocate(&chunk, POOL_CHUNK)) return 2;
    pool->used += bytes;
    *block = malloc(sizeof bytes);
    **block = bytes;
    return 0;
}
int cuMemFreeAsync(size_t *block, void *stream) {
    IN_CONTEXT;
    pools[current_context()->ordinal].used -= *block;
    free(block);
    return 0;
}
