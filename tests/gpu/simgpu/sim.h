/* The simulated machine that the CUDA, cuBLAS, cuDNN, CUPTI and NVML stand-ins share. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define MIB (1024ULL * 1024ULL)
#define CUDA_VERSION (DRIVER < 510 ? 11040 : DRIVER < 520 ? 11060 : DRIVER < 580 ? 12040 : 13000)
#define MAX_CARDS 2
#define MAX_PROCESSES 256
#define CONTEXT_BYTES (300 * MIB)  /* charged to a process when it first uses a card */
#define RESERVED_BYTES (512 * MIB) /* the driver's own share of every card */
#define CACHE_BYTES (40 * MIB)
#define FULL_MHZ 1410
#define NEIGHBOUR_PID 4000001
#define DESKTOP_PID 4000002
#define MPS_SERVER_PID 4000003
#define MOST_LISTED (MAX_PROCESSES + 3)

enum { COPY = 1, FILL = 2, KERNEL = 10, PEER_COPY = 22 }; /* CUPTI's kinds of activity */

typedef struct {
    const char *name;
    char uuid[41];
    const char *pci;
    unsigned char uuid_bytes[16];
} Card;

typedef struct {
    int pid;
    uint64_t bytes[MAX_CARDS];
} Process;

typedef struct {
    double since, until, earlier_seconds; /* the latest stretch of work, and the length of all before it */
    double read_at, lost_joules;
    int megahertz, processes_opened;
} Load;

extern Card cards[MAX_CARDS];

double setting(const char *name, double fallback);
int setting_is(const char *name, const char *value);
int card_count(void);
const char *card_name(int card);
uint64_t card_bytes(void);
int compute_mode(void); /* 3 where a card takes one process at a time */

/* CUDA ordinals, after CUDA_VISIBLE_DEVICES. */
int visible_count(void);
int card_of(int ordinal);
int current_ordinal(void);
void set_current_ordinal(int ordinal);
int start_cuda(void); /* a CUDA error code */
int may_open(void);   /* likewise, for a call that needs a context on the current card */

/* Each context has one queue of work, and waiting for one context does not wait for another. */
typedef struct {
    int ordinal, is_primary, is_active, references, fault;
    double free_at;
} Context;

int is_started(void);           /* whether cuInit, or the runtime, has run in this process */
int open_card(int ordinal);     /* charges the process for a context; a CUDA error code */
void close_card(int ordinal);   /* gives that back */
Context *current_context(void); /* of this thread, or NULL */
Context *runtime_context(void); /* the same, but with none it binds the primary one, as the runtime does */
void choose_primary(int ordinal);

int allocate(void **pointer, size_t bytes);
void release(void *pointer);
int card_processes(int card, Process *out); /* live users of the card, bytes rounded as NVML does */
uint64_t card_used(int card);

int launch(const char *name, double flops); /* queues one kernel; a CUDA error code */
int move(int kind, size_t bytes);           /* likewise a copy or a fill */
void count_tensor_flops(double flops);
int last_error(int clear);
int synchronize(Context *context); /* the fault of an earlier kernel, if any */
double now(void);

Load *load_of(int card);
void note_work(int card, double start, double end, int megahertz);
int is_working(int card);
int clock_of(int card);
double watts_now(int card);
double watts_of_the_last_second(int card);
double read_counter(int card); /* joules */

void record(int kind, const char *name, double start, double end); /* for CUPTI */
