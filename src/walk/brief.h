/* A brief is all that a trace needs of a return address, in one word that is read and written
 * whole: the address, and a 16-bit rule. Dense tables of them stand in front of the shape cache.
 *
 * The commonest rules, those of sp-based frames, are just those that are positive, and an empty
 * word has no rule. Only this process has briefs, so their rules are those of its kind of machine.
 */
#pragma once
#include <stdatomic.h>

#include "common/host.h"

#if HOST_IS_LINKED
#include "walk/rule_linked.h"
#else
#include "walk/rule_pushed.h"
#endif

typedef uint64_t brief_t;

enum { BRIEF_ADDRESS_SHIFT = 16 };

/* Whether the rule is that of a frame pointer's standard frame, by its CFI. */
static ALWAYS_INLINE bool rule_is_framed(rule_t rule)
{
    return (rule & (RULE_OTHER | RULE_GUESSED | RULE_FP)) == (RULE_OTHER | RULE_FP);
}

/* Whether it is that of such a frame by a guess. */
static ALWAYS_INLINE bool rule_is_guessed_framed(rule_t rule)
{
    return (rule & (RULE_OTHER | RULE_GUESSED | RULE_FP)) == (RULE_OTHER | RULE_GUESSED | RULE_FP);
}

static inline brief_t brief_make(uint64_t pc, rule_t rule)
{
    return pc << BRIEF_ADDRESS_SHIFT | (uint16_t)rule;
}

static ALWAYS_INLINE bool brief_is_for(brief_t brief, uint64_t pc)
{
    return brief >> BRIEF_ADDRESS_SHIFT == pc;
}

/* Whether a brief can hold the address. */
static ALWAYS_INLINE bool brief_admits(uint64_t pc)
{
    return pc && !(pc >> (64 - BRIEF_ADDRESS_SHIFT));
}

/* ---- A thread's near table: 4 KiB, direct-mapped. It stays in the processor's caches. ---- */

enum { NEAR_BRIEFS = 512 };

static ALWAYS_INLINE _Atomic brief_t *near_place(_Atomic brief_t *near, uint64_t pc)
{
    return &near[pc / HOST_CODE_ALIGNMENT % NEAR_BRIEFS];
}

/* ---- The far table, which threads share. It is given by its address, plus in the low bits log2 of
 * its number of briefs. ---- */

enum { FAR_BITS_MASK = 63, FAR_LINE_BRIEFS = 8 };

static ALWAYS_INLINE _Atomic brief_t *far_briefs(uintptr_t far)
{
    return (_Atomic brief_t *)(far & ~(uintptr_t)FAR_BITS_MASK);
}

static ALWAYS_INLINE size_t far_count(uintptr_t far)
{
    return (size_t)1 << (far & FAR_BITS_MASK);
}

/* A trace waits for this at each frame, so it is one instruction. Calls lie over 4 bytes apart. */
static ALWAYS_INLINE _Atomic brief_t *far_home(uintptr_t far, uint64_t pc)
{
    uint64_t within = pc & (4 * far_count(far) - 4);
    return (_Atomic brief_t *)((uintptr_t)far_briefs(far) + 2 * within);
}

/* Where an address is or would go, with the word that is there: its home, or else a line that a
 * thorough hash picks, as regular code crowds the homes. A word for address 0 counts as free. */
static ALWAYS_INLINE _Atomic brief_t *far_place(uintptr_t far, uint64_t pc, brief_t *held)
{
    _Atomic brief_t *place = far_home(far, pc);
    *held = atomic_load_explicit(place, memory_order_relaxed);
    for (size_t tried = 0; unlikely(!brief_is_for(*held, pc)) && *held >> BRIEF_ADDRESS_SHIFT &&
                           hide(tried) < FAR_LINE_BRIEFS;
         tried++) {
        place = &far_briefs(far)[(hide(pc) * 0x9e3779b97f4a7c15 >> 40 ^ tried) % far_count(far)];
        *held = atomic_load_explicit(place, memory_order_relaxed);
    }
    return place;
}

/* The address's brief, or else another word. */
static ALWAYS_INLINE brief_t far_probe(uintptr_t far, uint64_t pc)
{
    brief_t brief;
    far_place(far, pc, &brief);
    return brief;
}
