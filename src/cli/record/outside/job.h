/* What the parts of the sampler from outside share. */
#pragma once
#include "cli/procs.h"
#include "cli/record/collect.h"

/* How the stack of a running thread is taken. */
enum way {
    WAY_NONE,
    WAY_PERF,
    WAY_PERF_USER, /* perf events that leave out the time in the kernel */
    WAY_PTRACE
};

struct job {
    enum way way;
    int64_t period;
    bool is_wall;
    bool is_beside_preload; /* only programs that the preloaded sampler cannot serve count */
    struct collector *collector;

    struct ids family; /* the processes that were followed, and have not been seen to end */

    int64_t cpu_time;  /* that they have used meanwhile, as far as is known */
    int64_t stackless; /* wall time of threads that ended before any like them gave a stack */
    uint64_t lost;     /* records that found no room */
    uint64_t refused;  /* samples of threads that could not be looked at */
    int refusal;       /* why the last of those was, negated */
};
