/* The job's columns as functions that walk the caller's stack. */
#ifndef BENCH_LOCAL_H
#define BENCH_LOCAL_H

#include "timer.h"

typedef int backtrace_fn(void **ips, int max);

extern backtrace_fn *local_columns[JOB_COLUMNS];

void local_load(void);

/* Walks with every column and compares. `ips` has room for `max` addresses a column. */
void local_check(void **ips, int max);

/* Times the first column, and returns the depth. It adds no frame to the stack. */
static inline __attribute__((always_inline)) int local_time(struct timer *timer, void **ips,
                                                            int max, int batch)
{
    backtrace_fn *walk = local_columns[0];
    int depth = 0;
    timer_prepare(timer);
    uint64_t start = timer_read();
    for (int i = 0; i < batch; i++)
        depth = walk(ips, max);
    timer_record(timer, timer_read() - start, batch, depth);
    return depth;
}

#endif
