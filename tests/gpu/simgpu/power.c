/* A card's clock, power and energy. They follow the work of all processes, so their state is in the ledger. */
#include "sim.h"
#include <math.h>

#define BUSY_WATTS 200.0
#define IDLE_WATTS 60.0
#define IDLE_MHZ 210
#define LINGER_SECONDS 0.2 /* a card stays in its working state this long after its last kernel */

void note_work(int card, double start, double end, int megahertz) {
    Load *load = load_of(card);
    if (start > load->until || start < load->since) { /* the ledger may be older than this boot */
        load->earlier_seconds += load->until - load->since;
        load->since = load->until = start;
    }
    load->until = fmax(load->until, end + LINGER_SECONDS);
    load->megahertz = megahertz;
}

int is_working(int card) { return load_of(card)->since <= now() && now() < load_of(card)->until; }
int clock_of(int card) { return is_working(card) ? load_of(card)->megahertz : setting("SIMGPU_LOCKED", 0) ? setting("SIMGPU_CLOCK_MHZ", FULL_MHZ) : IDLE_MHZ; }
double watts_now(int card) { return is_working(card) ? BUSY_WATTS : IDLE_WATTS; }

/* Only the latest stretch of work is known by its times. */
static double joules_at(int card, double moment) {
    Load *load = load_of(card);
    double working = load->earlier_seconds + fmax(0, fmin(moment, load->until) - load->since);
    return IDLE_WATTS * moment + (BUSY_WATTS - IDLE_WATTS) * working;
}

double watts_of_the_last_second(int card) { double moment = now(); return joules_at(card, moment) - joules_at(card, moment - 1); }

/* The counter moves every 100 ms. A read can cost it the energy of the moments before, back to the last read. */
double read_counter(int card) {
    Load *load = load_of(card);
    double moment = now(), loss = fmin(setting("SIMGPU_COUNTER_LOSS_MS", 0) * 1e-3, fabs(moment - load->read_at));
    double joules = joules_at(card, floor(moment * 10) / 10) * setting("SIMGPU_COUNTER_GAIN", 1);
    load->lost_joules += loss * watts_now(card);
    load->read_at = moment;
    return joules - load->lost_joules;
}
