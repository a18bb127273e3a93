/* Ground truth for a trace: each function notes its own return address on entry, and a right trace
 * lists the same addresses, innermost first. For C and C++; needs no library. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A function that keeps its own frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa))
#endif

#ifndef SHADOW_MAX
#define SHADOW_MAX 128
#endif

/* In place of an address: any number of frames that took no note, such as libc's. */
#define SHADOW_GAP UINTPTR_MAX

struct shadow_note {
    uintptr_t address;
    const char *name; /* of the function that returns there */
};

/* A zeroed one is empty. Each stack needs its own. */
struct shadow {
    int depth;
    struct shadow_note notes[SHADOW_MAX];
};

static inline struct shadow *shadow_push(struct shadow *shadow, uintptr_t address, const char *name)
{
    if (shadow->depth == SHADOW_MAX)
        __builtin_trap();
    shadow->notes[shadow->depth].address = address;
    shadow->notes[shadow->depth].name = name;
    shadow->depth++;
    return shadow;
}

static inline void shadow_pop(struct shadow *shadow)
{
    shadow->depth--;
    __asm__ volatile("" ::: "memory"); /* so that the call before it is no tail call */
}

static inline void shadow_leave(struct shadow **shadow)
{
    shadow_pop(*shadow);
}

#define SHADOW_SCOPE(variable, stack, address)                               \
    struct shadow *variable __attribute__((cleanup(shadow_leave), unused)) = \
        shadow_push(stack, address, __func__)

/* The first line of a FRAME function. The note lasts to the end of the block. */
#define SHADOW_ENTER(shadow) \
    SHADOW_SCOPE(shadow_entered, shadow, (uintptr_t)__builtin_return_address(0))

/* Before a call that comes back to us through frames that take no note: qsort, raise, assembly. */
#define SHADOW_ALLOW_GAP(shadow) SHADOW_SCOPE(shadow_gap, shadow, SHADOW_GAP)

/* Compares a trace that was taken in the innermost noted function, so ips[0] is not checked.
 * Returns the first note that the trace lacks, or null. *used is how many frames were accounted
 * for. */
static inline const struct shadow_note *shadow_compare(const struct shadow *shadow,
                                                       void *const *ips, int count, int *used)
{
    bool in_gap = false;
    *used = 1;
    for (int i = shadow->depth; i--;) {
        const struct shadow_note *note = &shadow->notes[i];
        if (note->address == SHADOW_GAP) {
            in_gap = true;
            continue;
        }
        while (in_gap && *used < count && (uintptr_t)ips[*used] != note->address)
            ++*used;
        if (*used >= count || (uintptr_t)ips[*used] != note->address)
            return note;
        ++*used;
        in_gap = false;
    }
    return NULL;
}

static inline bool shadow_matches(const struct shadow *shadow, void *const *ips, int count)
{
    int used;
    return !shadow_compare(shadow, ips, count, &used);
}
