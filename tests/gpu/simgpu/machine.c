/* Cards, their memory ledger (shared between processes) and their work queues. */
#define _GNU_SOURCE
#include "sim.h"
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FILL(b) {b, b, b, b, b, b, b, b, b, b, b, b, b, b, b, b}
#define HEADER 4096

Card cards[MAX_CARDS] = {
    {"Simulated GPU A", "GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "0000:82:00.0", FILL(0xaa)},
    {"Simulated GPU B", "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb", "0000:03:00.0", FILL(0xbb)},
};

static struct {
    uint64_t live, peak, kernels;
    double flops, tensor_flops, busy, free_at;
    int opened, contexts, megahertz, is_cache_cold;
} usage[MAX_CARDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Process *ledger, *mine;
static int cuda_pid, started;
static __thread int ordinal, pending_error;

double setting(const char *name, double fallback) {
    const char *text = getenv(name);
    return text && *text ? strtod(text, NULL) : fallback;
}

int setting_is(const char *name, const char *value) {
    const char *text = getenv(name);
    return text && !strcmp(text, value);
}

static void after_a_fork(void) { started = 0; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_a_fork); }

__attribute__((constructor)) static void number_the_machine(void) {
    unsigned char machine = setting("SIMGPU_MACHINE", 0);
    for (Card *card = cards; machine && card < cards + MAX_CARDS; card++) {
        card->uuid_bytes[15] = machine;
        sprintf(card->uuid + 38, "%02x", machine);
    }
}

double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

int card_count(void) {
    int count = setting("SIMGPU_CARDS", MAX_CARDS);
    return count < MAX_CARDS ? count : MAX_CARDS;
}

uint64_t card_bytes(void) { return (uint64_t)setting("SIMGPU_MEMORY_MIB", 16384) * MIB; }

int compute_mode(void) { return setting("SIMGPU_EXCLUSIVE", 0) ? 3 : 0; }

const char *card_name(int card) { return setting("SIMGPU_SAME_MODEL", 0) ? "Simulated GPU" : cards[card].name; }

static int visible(int out[MAX_CARDS]) {
    const char *text = getenv("CUDA_VISIBLE_DEVICES");
    int count = 0;
    if (!text) text = "0,1";
    while (*text && count < card_count()) {
        size_t length = strcspn(text, ",");
        int card = -1;
        for (int c = 0; c < card_count(); c++)
            if ((length == 1 && *text == '0' + c) || (length > 4 && !strncmp(text, cards[c].uuid, length)))
                card = c;
        if (card < 0) break; /* CUDA drops everything from the first invalid entry on */
        out[count++] = card;
        text += length + (text[length] == ',');
    }
    return count;
}

int visible_count(void) { int v[MAX_CARDS]; return visible(v); }
int card_of(int index) { int v[MAX_CARDS]; return index >= 0 && index < visible(v) ? v[index] : -1; }
int current_ordinal(void) { return ordinal; }
void set_current_ordinal(int index) { ordinal = index; }

int is_started(void) { return started; }

int start_cuda(void) {
    if (cuda_pid && cuda_pid != getpid()) return 3; /* CUDA does not survive a fork */
    cuda_pid = getpid();
    started = visible_count() > 0;
    return started ? 0 : 100;
}

static Process *open_ledger(void) {
    if (ledger) return ledger;
    size_t size = MAX_PROCESSES * sizeof(Process) + MAX_CARDS * sizeof(Load);
    int file = open(getenv("SIMGPU_LEDGER"), O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, size)) { perror("simgpu: SIMGPU_LEDGER"); abort(); }
    ledger = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return ledger;
}

Load *load_of(int card) { return (Load *)(open_ledger() + MAX_PROCESSES) + card; }

static void publish(int card) {
    for (Process *p = open_ledger(); !mine && p < ledger + MAX_PROCESSES; p++) {
        int owner = p->pid;
        if ((!owner || kill(owner, 0)) && __sync_bool_compare_and_swap(&p->pid, owner, getpid())) {
            memset(p->bytes, 0, sizeof p->bytes);
            mine = p;
        }
    }
    mine->bytes[card] = usage[card].contexts * CONTEXT_BYTES + (usage[card].live + 2 * MIB - 1) / (2 * MIB) * (2 * MIB);
    if (usage[card].opened) return;
    int is_halved = __sync_fetch_and_add(&load_of(card)->processes_opened, 1) % 10 < setting("SIMGPU_HALF_CLOCK", 0);
    usage[card].megahertz = setting("SIMGPU_CLOCK_MHZ", FULL_MHZ) / (is_halved ? 2 : 1);
    usleep(setting("SIMGPU_CONTEXT_MS", 0) * 1000);
    usage[card].opened = 1;
}

int card_processes(int card, Process *out) {
    int count = 0;
    for (Process *p = open_ledger(); p < ledger + MAX_PROCESSES; p++) {
        int owner = p->pid;
        /* Forget an ended process, or the next one with its id would seem to hold its memory. */
        if (owner && kill(owner, 0)) __sync_bool_compare_and_swap(&p->pid, owner, 0);
        else if (owner && p->bytes[card]) out[count++] = *p;
    }
    uint64_t neighbour = (uint64_t)setting("SIMGPU_NEIGHBOUR_MIB", 0) * MIB;
    if (neighbour) out[count++] = (Process){NEIGHBOUR_PID, {neighbour, neighbour}};
    if (setting("SIMGPU_DESKTOP", 0)) out[count++] = (Process){DESKTOP_PID, {150 * MIB, 150 * MIB}};
    if (setting("SIMGPU_MPS", 0)) out[count++] = (Process){MPS_SERVER_PID, {30 * MIB, 30 * MIB}};
    return count;
}

uint64_t card_used(int card) {
    Process all[MOST_LISTED];
    uint64_t used = 0;
    for (int i = card_processes(card, all); i--;) used += all[i].bytes[card];
    return used;
}

int open_card(int index) {
    int error = start_cuda(), card = card_of(index);
    if (error || card < 0) return error ? error : 101;
    if (compute_mode() && !setting("SIMGPU_MPS", 0) && !usage[card].opened && card_used(card)) return pending_error = 46;
    pthread_mutex_lock(&lock);
    usage[card].contexts++;
    publish(card);
    pthread_mutex_unlock(&lock);
    return 0;
}

void close_card(int index) {
    pthread_mutex_lock(&lock);
    usage[card_of(index)].contexts--;
    publish(card_of(index));
    pthread_mutex_unlock(&lock);
}

int may_open(void) {
    int error = start_cuda();
    return error ? error : runtime_context() ? 0 : 46;
}

int allocate(void **pointer, size_t bytes) {
    int error = may_open();
    if (error) return error;
    int card = card_of(current_context()->ordinal);
    pthread_mutex_lock(&lock);
    publish(card);
    uint64_t room = card_bytes() * (setting_is("SIMGPU_NVML", "wsl") ? 3 : 1); /* WSL2 goes on in host memory */
    char *block = RESERVED_BYTES + card_used(card) + bytes > room
        ? MAP_FAILED
        : mmap(NULL, bytes + HEADER, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block != MAP_FAILED) {
        ((size_t *)block)[0] = bytes;
        ((size_t *)block)[1] = card;
        *pointer = block + HEADER;
        usage[card].live += bytes;
        if (usage[card].live > usage[card].peak) usage[card].peak = usage[card].live;
        publish(card);
    }
    pthread_mutex_unlock(&lock);
    return block == MAP_FAILED ? (pending_error = 2) : 0;
}

void release(void *pointer) {
    if (!pointer) return;
    size_t *block = (size_t *)((char *)pointer - HEADER), bytes = block[0], card = block[1];
    munmap(block, bytes + HEADER);
    pthread_mutex_lock(&lock);
    usage[card].live -= bytes;
    publish(card);
    pthread_mutex_unlock(&lock);
}

/* One normal draw a process: its allocations and algorithm choices leave it a little fast or slow for life. */
static double process_factor(void) {
    unsigned long long seed = (unsigned long long)(now() * 1e9) ^ getpid();
    unsigned short state[3] = {seed, seed >> 16, seed >> 32};
    double normal = sqrt(-2 * log(1 - erand48(state))) * cos(2 * M_PI * erand48(state));
    return exp(setting("SIMGPU_PROCESS_NOISE", 0) * normal);
}

/* The card's clock wanders, alike for every process, between -1 and 1. */
static double wander(double t) { return (sin(2 * M_PI * t / 7) + sin(2 * M_PI * t / 31)) / 2; }

/* Puts work at the end of a card's queue, after a delay in which the card is idle. Call it with the lock held. */
static double enqueue(Context *context, double delay, double seconds) {
    int card = card_of(context->ordinal);
    double queued = now(), start = fmax(usage[card].free_at, queued) + delay;
    context->free_at = usage[card].free_at = start + seconds;
    usage[card].busy += seconds;
    usage[card].is_cache_cold = 0;
    note_work(card, queued, start + seconds, usage[card].megahertz);
    return start;
}

/* Memory moves 1.5 TB/s, the cache four times that, and the link between the cards 50 GB/s. */
int move(int kind, size_t bytes) {
    Context *context = runtime_context();
    if (!context) return may_open();
    int card = card_of(context->ordinal);
    pthread_mutex_lock(&lock);
    double traffic = kind == COPY ? 2.0 * bytes : bytes;
    int is_cached = traffic <= CACHE_BYTES && !usage[card].is_cache_cold;
    double seconds = 1e-6 + traffic / (kind == PEER_COPY ? 5e10 : is_cached ? 6e12 : 1.5e12);
    double start = enqueue(context, 0, seconds);
    usage[card].is_cache_cold = kind == FILL && bytes >= CACHE_BYTES;
    pthread_mutex_unlock(&lock);
    record(kind, NULL, start, start + seconds);
    return 0;
}

int launch(const char *name, double flops) {
    static double kernel_seconds, flops_per_second, factor, drift, miss_seconds;
    static int capability, faulty_kernel;
    Context *context = runtime_context();
    if (!context) return may_open();
    int card = card_of(context->ordinal);
    pthread_mutex_lock(&lock);
    if (!capability) {
        faulty_kernel = setting("SIMGPU_FAULTY_KERNEL", 0);
        capability = setting("SIMGPU_CAPABILITY", 80);
        kernel_seconds = setting("SIMGPU_KERNEL_US", 5) * 1e-6;
        flops_per_second = setting("SIMGPU_TFLOPS", 10) * 1e12;
        factor = process_factor();
        miss_seconds = setting("SIMGPU_MISS_US", 0) * 1e-6;
        drift = setting("SIMGPU_DRIFT", 0);
    }
    double cost = (kernel_seconds + flops / flops_per_second) * factor * (1 + drift * wander(now()));
    cost = cost * FULL_MHZ / usage[card].megahertz + usage[card].is_cache_cold * miss_seconds;
    double start = enqueue(context, flops && !usage[card].flops ? setting("SIMGPU_COLD_MS", 500) * 1e-3 : 0, cost);
    usage[card].flops += flops;
    if (++usage[card].kernels == faulty_kernel) context->fault = 700;
    pthread_mutex_unlock(&lock);
    record(KERNEL, name, start, start + cost);
    return capability >= 90 && !flops ? (pending_error = 209) : 0; /* the wheel has no sm_90 code */
}

/* A kernel that waits for so many of the card's cycles, for the stand-in of PyTorch. */
int simgpu_spin(double cycles) { return launch("spin_kernel", cycles / (FULL_MHZ * 1e6) * setting("SIMGPU_TFLOPS", 10) * 1e12); }

void count_tensor_flops(double flops) { usage[card_of(ordinal)].tensor_flops += flops; }

int last_error(int clear) {
    int error = pending_error;
    if (clear) pending_error = 0;
    return error;
}

int synchronize(Context *context) {
    if (!context) return may_open();
    double deadline = context->free_at;
    for (double left; (left = deadline - now()) > 0;)
        if (left > 5e-4) usleep((left - 3e-4) * 1e6);
    return context->fault;
}

__attribute__((destructor)) static void write_log(void) {
    const char *path = getenv("SIMGPU_LOG");
    for (int card = 0; path && cuda_pid == getpid() && card < MAX_CARDS; card++) {
        FILE *log = usage[card].opened ? fopen(path, "a") : NULL;
        if (!log) continue;
        fprintf(log, "{\"pid\": %d, \"card\": \"%s\", \"peak_bytes\": %lu, \"kernels\": %lu, "
                     "\"gemm_flops\": %.0f, \"tensor_flops\": %.0f, \"busy_seconds\": %.6f}\n",
                getpid(), card_name(card), usage[card].peak, usage[card].kernels, usage[card].flops,
                usage[card].tensor_flops, usage[card].busy);
        fclose(log);
    }
}
