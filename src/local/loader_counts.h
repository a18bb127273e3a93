/* Whether the loader has loaded or unloaded anything, by a few loads. glibc keeps the counts behind
 * dl_iterate_phdr's dlpi_adds and dlpi_subs in private data, and hands them out only under its
 * lock. They are found there once, and checked against that call. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/compiler.h"

extern HIDDEN struct loader_counts {
    const _Atomic uint64_t *_Atomic loads; /* null if the counts were not found; set last */
    const _Atomic uint64_t *namespaces;
    const _Atomic int32_t *activity; /* r_debug's r_state */
    uintptr_t modules;               /* of the first namespace's 32-bit count */
    size_t stride;                   /* to the next namespace's */
} usp_loader_counts;

/* It takes the loader's lock, so it is for a constructor. */
void usp_loader_counts_find(void);

/* Acquire: `loads` is set last, so the other members are there. */
static inline bool loader_is_counted(void)
{
    return atomic_load_explicit(&usp_loader_counts.loads, memory_order_acquire);
}

static inline bool loader_is_unloading(void)
{
    enum { DELETING = 2 };
    return loader_is_counted() && *usp_loader_counts.activity == DELETING;
}

enum { LOADER_STATE_BITS = 24 };

/* A value that no two sets of modules share. Above its low LOADER_STATE_BITS it only ever grows.
 * Sequentially consistent: what a caller then reads of the modules is noted under this state, so it
 * must not be read earlier; and a writer of briefs must not look before it has made its claim. */
static ALWAYS_INLINE uint64_t loader_state(void)
{
    const struct loader_counts *counts = &usp_loader_counts;
    const _Atomic uint64_t *loads = atomic_load_explicit(&counts->loads, memory_order_acquire);
    if (unlikely(!loads))
        return 0;
    uint64_t modules = 0, i = *counts->namespaces;
#pragma GCC unroll 1
    do
        modules += *(const _Atomic uint32_t *)(counts->modules + --i * counts->stride);
    while (unlikely(i));
    /* A module is unmapped before it is counted out, while the loader says that it is at work. */
    return (*loads << LOADER_STATE_BITS) + 4 * modules + *counts->activity;
}

/* Whether the counts are known, and were read while the loader was not changing its lists. */
static inline bool loader_is_at_rest(uint64_t state)
{
    return state && state % 4 == 0;
}
