/* This process's briefs. A brief names no owner. Instead, everything that could make one stale goes
 * into one word, the state of the process's code. Each trace reads that once, and the first to see
 * a new state empties the tables. Safe anywhere. */
#pragma once
#include "jit/fdes.h"
#include "local/loader_counts.h"
#include "walk/stride.h"

/* The state's low bits say what else it is made of. A program pays for reading the loader's counts,
 * or for a JIT's activity, only once it has a brief that depends on them. */
enum { STATE_WATCHES_REMOVALS = 1, STATE_WATCHES_ADDITIONS = 2, STATE_WATCH_BITS = 2 };
#define STATE_CHANGE (1ULL << (LOADER_STATE_BITS + STATE_WATCH_BITS))

extern HIDDEN struct briefs {
    _Atomic uint64_t resets;      /* times STATE_CHANGE, plus the bits above */
    _Atomic uintptr_t far;        /* as walk/brief.h describes it */
    _Atomic uint64_t emptied_for; /* the state that the far table was last emptied for */
    _Atomic uint32_t used, claims;
    atomic_bool lacks_modules; /* some were met while the loader was not counted */
    bool is_watched;           /* by a checker; here because every trace loads this line anyway */
} usp_briefs;

/* A thread's part. `near` is null until it has leased one. */
struct thread_briefs {
    uint64_t state; /* for which it has seen both tables emptied */
    _Atomic brief_t *near;
    bool expects_sample; /* its last trace was one, so the next probably starts with cold caches */
};

extern HIDDEN THREAD_LOCAL struct thread_briefs usp_thread_briefs;

struct lookup {
    uint64_t state;
    uint16_t confirmed[OWNERS_REMEMBERED];
    /* The last shape that got no brief: it may have cost system calls, and is often asked again. */
    uint64_t last_pc;
    shape_t last_shape;
    uint64_t interrupted; /* the exact pc of the last leap */
    bool has_moved;       /* a leap has gone to a foreign stack */
    bool is_warmed;       /* what every sample needs has been prefetched */
    bool skips_far;       /* it is a sample, and there are prepared tables */
};

static ALWAYS_INLINE uint64_t briefs_state(void)
{
    uint64_t state = usp_briefs.resets;
    if (unlikely(state & STATE_WATCHES_REMOVALS))
        state += (loader_state() << STATE_WATCH_BITS) + usp_jit_changes.removals * STATE_CHANGE;
    if (unlikely(state & STATE_WATCHES_ADDITIONS))
        state += usp_jit_changes.additions * STATE_CHANGE;
    return state;
}

void usp_briefs_catch_up(uint64_t state);

/* Starts a trace's use of the tables. */
static ALWAYS_INLINE void briefs_begin(struct lookup *lookup)
{
    uint64_t state = briefs_state();
    if (unlikely(usp_thread_briefs.state != state))
        usp_briefs_catch_up(state);
    *lookup = (struct lookup){.state = state};
}

/* From now on the state also changes when a module or a registered FDE goes. */
static inline void briefs_watch_removals(void)
{
    if (!(usp_briefs.resets & STATE_WATCHES_REMOVALS))
        usp_briefs.resets |= STATE_WATCHES_REMOVALS;
}

/* Makes every brief and memo stale. */
static inline void briefs_reset(void)
{
    usp_briefs.resets += STATE_CHANGE;
}

/* The `shape` and `accepts` of a local stride. */
shape_t usp_briefs_shape(struct lookup *lookup, uint64_t pc, bool is_near);
bool usp_briefs_accepts(struct lookup *lookup, uint64_t caller);

/* Of the far table. `alone` counts the briefs whose shapes are not in the shape cache. */
struct briefs_stats {
    int64_t alone, capacity, bytes, growths;
};

struct briefs_stats usp_briefs_stats(void);
