/* The job's columns as functions that walk the caller's stack. */
#ifndef BENCH_LOCAL_H
#define BENCH_LOCAL_H

#include "interned.h"
#include "timer.h"
#include "unspool.h"

typedef int backtrace_fn(void **ips, int max);

extern backtrace_fn *local_columns[JOB_COLUMNS];

/* In a job of ids, a column's own calls for them; null if it has none. */
extern struct id_calls {
    __typeof__(unspool_stack_id) *id;
    __typeof__(unspool_stack_frames) *frames;
} local_id_calls[JOB_COLUMNS];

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

/* The first column's id for the stack. Without calls of its own, it also sets *depth. */
static inline __attribute__((always_inline)) int32_t local_id(void **ips, int max, int *depth)
{
    if (local_id_calls->id)
        return local_id_calls->id(NULL, 0, max);
    return interned_id(ips, *depth = local_columns[0](ips, max));
}

static inline __attribute__((always_inline)) void local_time_id(struct timer *timer, void **ips,
                                                                int max)
{
    int depth = 0;
    timer_prepare(timer);
    uint64_t start = timer_read();
    int32_t id = local_id(ips, max, &depth);
    uint64_t cycles = timer_read() - start;
    if (local_id_calls->id && (depth = local_id_calls->frames(id, NULL, NULL, 0, NULL)) < 0)
        job_fail("a stack got no id");
    timer_record(timer, cycles, 1, depth);
}

#endif
