/* A thread's previous trace, kept so that the next one can confirm its outer frames with
 * independent loads instead of walking them one after another. A frame is reused only after every
 * input of its step has been found unchanged, so the result is that of a real walk.
 *
 *   entries             fresh            head              tail                  end
 *   | this trace's frames |     free      | left since then  | confirmed ... root |
 *
 * The remembered frames fill the end of `entries`, innermost first. A trace writes the frames that
 * it has to walk at the front, and moves them up against the part it reused when it is done. */
#pragma once
#include "common/host.h"
#include "walk/shape.h"

/* An entry whose tag is a plain shape's is always followed by its caller's entry. */
struct memo_entry {
    uint64_t code;  /* the return address, plus its shape's SHAPE_TAG bits */
    uint64_t place; /* sp times 256, plus the shape's SAVE_FP field */
    /* Once committed, the entry is confirmed if this address holds `code`. That is the return
     * address's slot; but a tagged entry needs more, so it has a word that never matches. */
    uint64_t watch;
};

static const uint64_t memo_never = 0;

/* A tag that says that nothing is known of this frame's caller. The value reuses SHAPE_UNSURE's,
 * which a memo never stores. */
#define MEMO_BARRIER ((shape_t)SHAPE_UNSURE << SHAPE_KIND_SHIFT)

/* The last trace filled its buffer at this frame, which has a caller that was not recorded. The
 * value reuses SHAPE_GENERAL's, which a memo never stores; the owner bits stay valid. */
#define MEMO_CUT ((shape_t)SHAPE_GENERAL << SHAPE_KIND_SHIFT)

enum { MEMO_HINTS = 256 };

struct memo {
    uint64_t generation;        /* of the shape cache that the entries came from */
    struct memo_entry *head;    /* the innermost remembered frame */
    struct memo_entry *end;     /* of `entries` */
    uint32_t reused;            /* frames of the current trace that were confirmed, not walked */
    bool overflowed;            /* a trace had more frames than fit */
    uint16_t hints[MEMO_HINTS]; /* by bits of sp: the entry last put there, in words; maybe stale */
    struct memo_entry entries[];
};

static inline void memo_init(struct memo *memo, size_t bytes)
{
    memo->head = memo->end = memo->entries + (bytes - sizeof *memo) / sizeof(struct memo_entry);
    memo->overflowed = false;
}

static ALWAYS_INLINE void memo_set(struct memo_entry *entry, uint64_t pc, uint64_t sp,
                                   shape_t shape)
{
    entry->code = pc | (shape & SHAPE_TAG);
    entry->place = sp << 8 | shape_depth(shape, SAVE_FP);
}

static ALWAYS_INLINE uint64_t memo_sp(const struct memo_entry *entry)
{
    return entry->place >> 8;
}

static ALWAYS_INLINE uint64_t memo_watch(uint64_t code, uint64_t sp)
{
    return choose(code >> SHAPE_KIND_SHIFT, (uintptr_t)&memo_never, sp - 8);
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

/* Where fp's value is in the frame of `to`, given where it is in the frame of `from`. */
static ALWAYS_INLINE uint64_t memo_fp_at(const struct memo_entry *from, const struct memo_entry *to,
                                         uint64_t fp_at)
{
    for (; to != from; to--) {
        uint64_t depth = to[-1].place & 7;
        if (depth)
            return memo_sp(to) - 8 - 8 * depth;
    }
    return fp_at;
}

struct memo_place {
    struct memo_entry *entry;
    uint64_t *next;
};

/* Stores at `next`, short of `limit`, the frames after `entry` that are still on the stack, and
 * returns the last. `entry` is plain, and its owner confirmed; it stops at one that is not. The
 * frame of `first`, at or before `entry`, has its fp at `fp_at`. */
struct memo_place usp_memo_confirm(struct memo_entry *entry, uint64_t *next, const uint64_t *limit,
                                   const struct memo_entry *first, uint64_t fp_at,
                                   const uint16_t *confirmed);

/* Ends a trace: its walked frames, up to `fresh`, go in front of `tail`. Word by word, since they
 * were just stored so, and a wider load would have to wait for the stores. */
static ALWAYS_INLINE void memo_commit(struct memo *memo, const struct memo_entry *fresh,
                                      struct memo_entry *tail)
{
    while (fresh != memo->entries) {
        const volatile struct memo_entry *from = --fresh;
        tail--;
        uint64_t code = tail->code = from->code, sp = (tail->place = from->place) >> 8;
        tail->watch = memo_watch(code, sp);
        *memo_hint(memo, sp) = (uint64_t *)tail - (uint64_t *)memo->entries;
    }
    memo->head = tail;
}

/* Ends a trace that stopped outside the remembered frames, and so replaces them. */
static ALWAYS_INLINE void memo_replace(struct memo *memo, struct memo_entry *fresh)
{
    if (fresh != memo->entries && shape_is_plain(fresh[-1].code))
        fresh[-1].code |= MEMO_BARRIER;
    memo_commit(memo, fresh, memo->end);
}
