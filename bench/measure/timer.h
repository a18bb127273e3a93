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

/* One for each thread, zeroed. */
struct timer {
    struct tally *tally;
    uint64_t looked_at; /* when `switches` was read */
    long switches;
};

/* Call before the first of the two readings. */
void timer_prepare(struct timer *timer);

/* Records `batch` walks of `depth` frames that took `cycles` in all. */
void timer_record(struct timer *timer, uint64_t cycles, int batch, int depth);

#endif
