/* Times walks with the time-stamp counter, fenced so that nothing overlaps either reading. */
#ifndef BENCH_TIMER_H
#define BENCH_TIMER_H

#include "job.h"

static inline __attribute__((always_inline)) uint64_t timer_read(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* Cycles between two readings with nothing between them: a mean, without the longest. */
static inline double timer_cost(void)
{
    enum { READINGS = 9 };
    uint64_t total = 0, longest = 0;
    for (int i = 0; i < READINGS; i++) {
        uint64_t start = timer_read();
        uint64_t cycles = timer_read() - start;
        total += cycles;
        longest = cycles > longest ? cycles : longest;
    }
    return (double)(total - longest) / (READINGS - 1);
}

/* One for each thread, zeroed. */
struct timer {
    struct tally *tally;
    bool discarding;    /* record nothing for now */
    uint64_t looked_at; /* when `switches` was read */
    long switches;
    double cost; /* of the timer itself, measured then too: it varies with the core's other work */
};

/* Call before the first of the two readings. */
void timer_prepare(struct timer *timer);

/* Records `batch` walks of `depth` frames that took `cycles` in all. */
void timer_record(struct timer *timer, uint64_t cycles, int batch, int depth);

#endif
