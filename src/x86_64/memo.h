/* A thread's previous trace, kept so that the next one can confirm its outer frames with
 * independent loads instead of walking them one after another.
 *
 * The remembered frames fill the end of `entries`, innermost first. A trace writes the frames that
 * it has to walk at the front, and moves them up against the part it reused when it is done. */
#pragma once
#include "x86_64/shape.h"

/* An entry whose tag is a plain shape's is always followed by its caller's entry. */
struct memo_entry {
    uint64_t code;  /* the return address, plus its shape's SHAPE_TAG bits */
    uint64_t place; /* rsp times 256, plus the shape's SAVE_RBP field */
};

/* As a tag: nothing is known about this frame's caller. */
#define MEMO_BARRIER (7ULL << SHAPE_KIND_SHIFT)

/* As a tag, plus an owner: the same, except that it has one. A full buffer ended the trace here. */
#define MEMO_CUT (6ULL << SHAPE_KIND_SHIFT)

enum { MEMO_HINTS = 256 };

struct memo {
    uint64_t generation;     /* of the shape cache that the entries came from */
    struct memo_entry *head; /* the innermost remembered frame */
    struct memo_entry *end;  /* of `entries` */
    uint32_t reused;         /* frames of the current trace that were confirmed, not walked */
    bool overflowed;         /* a trace had more frames than fit */
    uint16_t
        hints[MEMO_HINTS]; /* by bits of rsp: the entry last put there, in words; maybe stale */
    struct memo_entry entries[];
};

static inline void memo_init(struct memo *memo, size_t bytes)
{
    memo->head = memo->end = memo->entries + (bytes - sizeof *memo) / sizeof(struct memo_entry);
    memo->overflowed = false;
}

static ALWAYS_INLINE struct memo_entry memo_entry(uint64_t pc, uint64_t sp, shape_t shape)
{
    return (struct memo_entry){pc | (shape & SHAPE_TAG), sp << 8 | shape_depth(shape, SAVE_RBP)};
}

static ALWAYS_INLINE uint64_t memo_sp(const struct memo_entry *entry)
{
    return entry->place >> 8;
}

static ALWAYS_INLINE uint16_t *memo_hint(struct memo *memo, uint64_t sp)
{
    return &memo->hints[sp / 16 % MEMO_HINTS];
}

/* Whether the frame is remembered. One branch decides, since stale hints are common. */
static ALWAYS_INLINE bool memo_find(struct memo *memo, uint64_t pc, uint64_t sp,
                                    struct memo_entry **found)
{
    struct memo_entry *entry = *found =
        (struct memo_entry *)((uint64_t *)memo->entries + *memo_hint(memo, sp));
    uint64_t is_stale = ((uintptr_t)entry - (uintptr_t)memo->head) >> 63;
    return !((memo_sp(entry) ^ sp) | (entry->code ^ pc) << (64 - SHAPE_KIND_SHIFT) | is_stale);
}

/* Where rbp's value is in the frame of `to`, given where it is in the frame of `from`. */
static ALWAYS_INLINE uint64_t memo_rbp_at(const struct memo_entry *from,
                                          const struct memo_entry *to, uint64_t rbp_at)
{
    for (; to != from; to--) {
        uint64_t depth = to[-1].place & 7;
        if (depth)
            return memo_sp(to) - 8 - 8 * depth;
    }
    return rbp_at;
}

/* Ends a trace: its walked frames, up to `fresh`, go in front of `tail`. Word by word, since they
 * were just stored so, and a wider load would have to wait for the stores. */
static ALWAYS_INLINE void memo_commit(struct memo *memo, const struct memo_entry *fresh,
                                      struct memo_entry *tail)
{
    while (fresh != memo->entries) {
        const volatile struct memo_entry *from = --fresh;
        tail--;
        tail->code = from->code;
        tail->place = from->place;
        *memo_hint(memo, memo_sp(tail)) = (uint64_t *)tail - (uint64_t *)memo->entries;
    }
    memo->head = tail;
}

/* The same for a trace that ended outside the remembered frames, and so replaces them. */
static ALWAYS_INLINE void memo_replace(struct memo *memo, struct memo_entry *fresh)
{
    if (fresh != memo->entries && shape_is_plain(fresh[-1].code))
        fresh[-1].code |= MEMO_BARRIER;
    memo_commit(memo, fresh, memo->end);
}
