/* The CUDA driver and runtime calls that libmxnet.so makes, and those that identify a card. */
#include "sim.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUCCEEDS(name) int name() { return 0; }
#define CREATES(name) int name(void **handle) { *handle = calloc(1, 64); return 0; }

typedef struct { /* the leading fields of CUDA 11's cudaDeviceProp */
    char name[256], uuid[16], luid[8];
    unsigned luid_mask;
    size_t memory, shared_per_block;
    int registers, warp;
    size_t pitch;
    int threads_per_block, threads[3], grid[3], clock;
    size_t constant_memory;
    int major, minor;
    size_t texture_alignment[2];
    int overlap, multiprocessors;
} Properties;

static int attribute(int key) {
    int capability = setting("SIMGPU_CAPABILITY", 80);
    switch (key) {
    case 1: return 1024;
    case 5: return 0x7fffffff;
    case 8: case 97: return 49152;
    case 10: return 32;
    case 16: return 108;
    case 20: return compute_mode();
    case 38: return CACHE_BYTES;
    case 39: return 2048;
    case 75: return capability / 10;
    case 76: return capability % 10;
    default: return 1;
    }
}

const char *cudaGetErrorString(int error) {
    switch (error) {
    case 0: return "no error";
    case 2: return "out of memory";
    case 3: return "initialization error";
    case 46: return "all CUDA-capable devices are busy or unavailable";
    case 100: return "no CUDA-capable device is detected";
    case 101: return "invalid device ordinal";
    case 201: return "invalid device context";
    case 700: return "an illegal memory access was encountered";
    case 709: return "context is destroyed";
    case 222: return "the provided PTX was compiled with an unsupported toolchain";
    case 209: return "no kernel image is available for execution on the device";
    default: return "unknown error";
    }
}
const char *cudaGetErrorName(int error) { return cudaGetErrorString(error); }

/* Driver API */
#define CARD_OR_FAIL(ordinal) int card = card_of(ordinal); if (card < 0) return 101
int cuInit(unsigned flags) { return start_cuda(); }
int cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = visible_count(); return 0; }
int cuDeviceGet(int *device, int ordinal) { CARD_OR_FAIL(ordinal); *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { CARD_OR_FAIL(device); snprintf(name, size, "%s", card_name(card)); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { CARD_OR_FAIL(device); snprintf(id, size, "%s", cards[card].pci); return 0; }
int cuDeviceGetUuid(void *uuid, int device) { CARD_OR_FAIL(device); memcpy(uuid, cards[card].uuid_bytes, 16); return 0; }
int cuDeviceGetUuid_v2(void *uuid, int device) { return cuDeviceGetUuid(uuid, device); }
int cuDeviceGetAttribute(int *value, int key, int device) { CARD_OR_FAIL(device); *value = attribute(key); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = card_bytes() - RESERVED_BYTES; return 0; }
int cuGetErrorString(int error, const char **text) { *text = cudaGetErrorString(error); return 0; }
int cuGetErrorName(int error, const char **text) { return cuGetErrorString(error, text); }
int cuModuleGetFunction(char **function, void *module, const char *name) { *function = strdup(name); return 0; }
/* MXNet's fused kernels arrive here as PTX from NVRTC 11.8. */
int cuModuleLoadData(void **module) { *module = calloc(1, 64); return CUDA_VERSION < 11080 ? 222 : 0; }
int cuModuleLoadDataEx() __attribute__((alias("cuModuleLoadData")));
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuGraphKernelNodeGetParams) SUCCEEDS(cuGraphNodeGetType)

/* Runtime API: devices */
int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }
int cudaGetDeviceCount(int *count) { *count = visible_count(); return start_cuda(); }
int cudaGetDevice(int *ordinal) { *ordinal = current_ordinal(); return start_cuda(); }
int cudaSetDevice(int ordinal) { CARD_OR_FAIL(ordinal); set_current_ordinal(ordinal); choose_primary(ordinal); return start_cuda(); }
int cudaDeviceGetAttribute(int *value, int key, int ordinal) { return cuDeviceGetAttribute(value, key, ordinal); }
int cudaDeviceGetPCIBusId(char *id, int size, int ordinal) { return cuDeviceGetPCIBusId(id, size, ordinal); }
int cudaDeviceCanAccessPeer(int *can) { *can = 0; return 0; }
int cudaDeviceGetP2PAttribute(int *value) { *value = 0; return 0; }
int cudaGetLastError(void) { return last_error(1); }
int cudaPeekAtLastError(void) { return last_error(0); }
int cudaGetDeviceProperties(Properties *p, int ordinal) {
    CARD_OR_FAIL(ordinal);
    *p = (Properties){.memory = card_bytes(), .shared_per_block = attribute(8), .warp = 32,
                      .threads_per_block = 1024, .threads = {1024, 1024, 64}, .grid = {0x7fffffff, 65535, 65535},
                      .major = attribute(75), .minor = attribute(76), .multiprocessors = attribute(16)};
    strcpy(p->name, card_name(card));
    memcpy(p->uuid, cards[card].uuid_bytes, 16);
    return 0;
}

/* Runtime API: memory */
int cudaMalloc(void **pointer, size_t bytes) { return allocate(pointer, bytes); }
int cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) { *pitch = width; return allocate(pointer, width * height); }
int cudaFree(void *pointer) { release(pointer); return 0; }
int cudaHostAlloc(void **pointer, size_t bytes) { *pointer = calloc(1, bytes + 1); return 0; }
int cudaFreeHost(void *pointer) { free(pointer); return 0; }
int cudaMemGetInfo(size_t *available, size_t *total) {
    CARD_OR_FAIL(current_ordinal());
    if (may_open()) return may_open();
    *total = card_bytes() - RESERVED_BYTES;
    *available = *total - card_used(card);
    return 0;
}
/* Large copies inside a card (kind 3) move nothing, so that they cost the host no time.
   Small ones carry sparse indices, which the host reads back and follows. */
static int is_copied(int kind, size_t bytes) { return kind != 3 || bytes <= 1 << 20; }
int cudaMemcpy2DAsync(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height, int kind) {
    for (size_t row = 0; row < height && is_copied(kind, width * height); row++) memmove(to + row * to_pitch, from + row * from_pitch, width);
    return kind == 3 ? move(COPY, width * height) : 0;
}
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind) { return cudaMemcpy2DAsync(to, 0, from, 0, bytes, 1, kind); }
int cudaMemcpy(void *to, const void *from, size_t bytes, int kind) { return synchronize(runtime_context()) ?: cudaMemcpyAsync(to, from, bytes, kind); }
int cudaMemcpyPeerAsync(void *to, int to_card, const void *from, int from_card, size_t bytes) { return move(PEER_COPY, bytes); }
SUCCEEDS(cudaMemsetAsync) SUCCEEDS(cudaDeviceEnablePeerAccess)

/* Runtime API: execution */
#define MOST_KERNELS 262139 /* a prime, for the hash */
static struct Kernel { const void *function; const char *name; } kernels[MOST_KERNELS];

static struct Kernel *kernel_of(const void *function) {
    size_t place = (size_t)function % MOST_KERNELS;
    while (kernels[place].function && kernels[place].function != function) place = (place + 1) % MOST_KERNELS;
    return &kernels[place];
}
int __cudaRegisterFunction(void **module, const void *function, char *device_function, const char *name) {
    *kernel_of(function) = (struct Kernel){function, name};
    return 0;
}
int cudaLaunchKernel(const void *function) {
    const char *name = kernel_of(function)->name;
    FILE *log = name && getenv("SIMGPU_KERNELS") ? fopen(getenv("SIMGPU_KERNELS"), "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", name);
        fclose(log);
    }
    return launch(name ? name : "kernel", 0);
}
int cudaStreamSynchronize() { return synchronize(runtime_context()); }
int cudaDeviceSynchronize(void) { return synchronize(runtime_context()); }
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 8; return 0; }
int cudaFuncGetAttributes(struct { size_t bytes[3]; int threads, registers, ptx, binary; } *a) {
    memset(a, 0, sizeof *a);
    a->threads = 1024;
    a->ptx = a->binary = 80;
    return 0;
}
int cudaStreamBeginCapture() { return 801; } /* CUDA graphs are not simulated */
int cudaStreamCreate(void **handle) { *handle = calloc(1, 64); return may_open(); }
CREATES(cudaEventCreateWithFlags)
SUCCEEDS(cudaStreamDestroy) SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventDestroy)
void **__cudaRegisterFatBinary() { static void *handle; return &handle; }
SUCCEEDS(__cudaRegisterFatBinaryEnd) SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaRegisterVar) SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration)
