/* A sampler finds the caches cold, and pays for each page and line of code. So functions lie
 * together by when they run, and each group can be prefetched as one. */
#pragma once
#include <stdint.h>

#include "common/compiler.h"

#define ENTRY_PATH __attribute__((section("unspool_entry")))   /* before any prefetch */
#define SAMPLE_PATH __attribute__((section("unspool_sample"))) /* in every sample */
#define MISS_PATH __attribute__((section("unspool_miss")))     /* for an address that is new */
#define AUDIT_PATH __attribute__((section("unspool_audit")))   /* for one in a leaf function */
#define DWARF_PATH __attribute__((section("unspool_dwarf")))   /* for one that is not usual */

/* Words that traces read, which would else be strewn among large zeroed tables. */
#define HOT_DATA __attribute__((section(".data.unspool")))

/* Only as far as the second-level cache, which can wait for more lines at once than the first. */
static ALWAYS_INLINE void prefetch_range(uintptr_t start, uintptr_t end)
{
#pragma GCC unroll 1
    for (; start < end; start += 64)
        __builtin_prefetch((const void *)start, 0, 2);
}

/* The linker marks the ends of each section. */
#define PREFETCH_PATH(name)                                                                  \
    do {                                                                                     \
        extern HIDDEN const char __start_unspool_##name[], __stop_unspool_##name[];          \
        prefetch_range((uintptr_t)__start_unspool_##name, (uintptr_t)__stop_unspool_##name); \
    } while (0)
