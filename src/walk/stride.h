/* The hot loop. A stride crosses a run of plain frames, tracking pc, sp and fp alone, and stores
 * each return address. At any other frame it stops with nothing changed, and trace.c takes that one
 * frame. It is inlined with a constant mode, which says where it finds each frame's rule.
 *
 *                 |     ...      | <- last_slot: no word above this is loaded
 *                 |     gap      |    only on a linked machine
 *                 | return addr. | <- slot = sp + offset; the next pc, and the next sp is above it
 *                 |   saved fp   | <- the next fp_at, if the shape saves fp
 *           sp -> |    locals    |
 *                 |      pc      |
 *                 |     ...      | <- fp_at: where an inner frame, or the entry, saved fp
 */
#pragma once
#include "common/sys.h"
#include "walk/brief.h"
#include "walk/walk.h"

struct stride;
struct lookup; /* what one local trace knows of the process's code */

/* What a local stride asks of its address space. */
struct stride_hooks {
    /* The shape at a return address that the stride's table lacks, which may then get its brief. It
     * holds for this trace; without an owner, for as long as the tables do. */
    shape_t (*shape)(struct lookup *lookup, uint64_t pc, bool is_near);
    /* Whether a guessed frame may lead to `caller`. */
    bool (*accepts)(struct lookup *lookup, uint64_t caller);
    /* Crosses the signal frame and the frame that it interrupted, if that needs no walk. It may go
     * further, and sets *end if the trace is then over. */
    bool (*leap)(struct stride *stride, enum unspool_end *end);
    /* Whether the frame at (pc, sp) may load `slot`, which lies beyond `last_slot`. */
    bool (*reach)(uint64_t pc, uint64_t sp, uint64_t last_slot, uint64_t slot);
};

struct stride {
    uint64_t pc, sp;    /* the current frame: a return address that the cache admits */
    uint64_t fp_at;     /* where, in our own memory, its fp can be loaded */
    uint64_t *next;     /* the current frame is stored just before this */
    uint64_t *limit;    /* the buffer's end */
    uint64_t last_slot; /* the words from sp to this address can be loaded */
    /* The flags of the frames from `flagged` on go here, unless it is null. */
    uint8_t *flags;
    uint64_t *flagged;

    /* Only a local stride has these. */
    const struct stride_hooks *hooks;
    struct lookup *lookup;
    const _Atomic uintptr_t *far;
    _Atomic brief_t *near; /* null unless it is to be used in place of the far table */

    /* The last verdict of the walk that has resumed it. */
    uint64_t judged;
    enum verdict verdict;

    /* Only a remote stride has these: its window's delta, and a way to its regions. */
    uint64_t delta;
    struct walk *walk;
};

enum stride_mode { STRIDE_FAR, STRIDE_NEAR, STRIDE_REMOTE, STRIDE_REMOTE_LINKED };

/* Gives the frames that have been stored their flags: `last` to the current one, none to the rest.
 */
static inline void stride_flag(struct stride *stride, uint8_t last)
{
    size_t count = stride->next - stride->flagged;
    if (!stride->flags || !count)
        return;
    memset(stride->flags, 0, count);
    stride->flags += count;
    stride->flags[-1] = last;
    stride->flagged = stride->next;
}

/* No branch: whether a frame saves fp is a toss of a coin. */
static ALWAYS_INLINE void stride_move(struct stride *stride, uint64_t pc, uint64_t sp, uint64_t gap,
                                      uint64_t save, uint64_t delta)
{
    stride->fp_at = choose(save, sp - gap + delta - 8 - 8 * save, stride->fp_at);
    stride->sp = sp;
    stride->pc = pc;
}

/* Moves to the caller, whose address is in `slot`, and stores it. */
static ALWAYS_INLINE bool stride_step(struct stride *stride, uint64_t slot, uint64_t gap,
                                      uint64_t save, uint64_t delta, uint64_t code_mask)
{
    uint64_t caller = peek(slot + delta) & code_mask;
    if (unlikely(!cache_admits(caller)))
        return false;
    stride_move(stride, caller, slot + 8 + gap, gap, save, delta);
    *stride->next++ = caller;
    return true;
}

/* The slot of a standard fp-based frame; beyond any window if fp is wild. */
static ALWAYS_INLINE uint64_t stride_framed_slot(const struct stride *stride)
{
    uint64_t fp = peek(stride->fp_at);
    if (HOST_IS_LINKED) /* a tag can make an address negative */
        return likely(fp + 8 > stride->sp + 7) ? fp + 8 : UINT64_MAX;
    return likely((int64_t)fp >= (int64_t)stride->sp) ? fp + 8 : UINT64_MAX;
}

static ALWAYS_INLINE uint64_t stride_slot(const struct stride *stride, shape_t shape)
{
    return likely(shape_kind(shape) == SHAPE_SP) ? stride->sp + shape_slot(shape, HOST_IS_LINKED)
                                                 : stride_framed_slot(stride);
}

static ALWAYS_INLINE bool stride_has_room(const struct stride *stride, uint64_t slot)
{
    return likely(stride->next != stride->limit) && likely(slot <= stride->last_slot);
}

/* Where stacks are new each time, a walk mostly waits for the table. Return addresses lie 16 bytes
 * apart, so the briefs of the next few candidates are fetched while it waits. A wrong one costs a
 * wasted prefetch and nothing else; but where memory has tags, its load could fault. */
static ALWAYS_INLINE void stride_look_ahead(uint64_t slot, uint64_t last_slot, uintptr_t far,
                                            uint64_t *ahead)
{
    enum { WORDS = 6, DISTANCE = 768 };
    uint64_t from = MIN(MAX(*ahead, slot), slot + DISTANCE);
    *ahead = from + 16 * WORDS;
    if (HOST_IS_LINKED || unlikely(*ahead > last_slot))
        return;
#pragma GCC unroll 6
    for (int i = 1; i <= WORDS; i++)
        __builtin_prefetch((const void *)far_home(far, peek(from + 16 * i)));
}

/* The innermost loops call nothing, so as to keep their registers. With a branch on the kind of
 * frame, code built with frame pointers never waits for a table. This one returns the rule of the
 * first frame that needs more, or 0. `head_start` is how often it looks ahead before the first. */
static ALWAYS_INLINE rule_t stride_by_briefs(struct stride *stride, const enum stride_mode mode,
                                             const int head_start)
{
    uintptr_t far =
        mode == STRIDE_FAR ? atomic_load_explicit(stride->far, memory_order_acquire) : 0;
    uint64_t ahead = 0, code_mask = host_code_mask();
    for (int i = 0; i < head_start; i++)
        stride_look_ahead(stride->sp - 8, stride->last_slot, far, &ahead);
    /* Between frames, `slot` is the word under sp. */
    for (uint64_t slot = stride->sp - 8;;) {
        uint64_t pc = stride->pc, caller, fp_at;
        brief_t brief = mode == STRIDE_FAR ? far_probe(far, pc)
                                           : atomic_load_explicit(near_place(stride->near, pc),
                                                                  memory_order_relaxed);
        uint64_t size = rule_size(brief);
        rule_t rule = (rule_t)brief;
        stride->sp = slot + 8;
        if (unlikely(!brief_is_for(brief, pc)))
            return 0;
        if (likely(rule > 0)) {
            uint64_t gap = rule_gap(brief), save = rule_save(brief);
            if (!stride_has_room(stride, slot + size - gap))
                return rule;
            /* The load adds the two itself, a cycle sooner. */
            caller = peek(hide(slot) + size - gap) & code_mask;
            slot += size;
            fp_at = choose(save, slot - gap - 8 * save, stride->fp_at);
            if (mode == STRIDE_FAR)
                stride_look_ahead(slot, stride->last_slot, far, &ahead);
        } else {
            if (!rule_is_framed(rule) ||
                !stride_has_room(stride, slot = stride_framed_slot(stride)))
                return rule;
            caller = peek(slot) & code_mask;
            fp_at = slot - 8;
            slot += rule_framed_gap(brief);
        }
        if (unlikely(!cache_admits(caller)))
            return rule;
        stride->fp_at = fp_at;
        stride->pc = *stride->next++ = caller;
    }
}

/* Crosses guessed fp-based frames, as generated code has them, while each leads to an address that
 * has been found fit. Returns whether it crossed any. */
static ALWAYS_INLINE bool stride_by_guesses(struct stride *stride, rule_t rule)
{
    uintptr_t far = atomic_load_explicit(stride->far, memory_order_acquire);
    const uint64_t *first = stride->next;
    for (uint64_t slot; rule_is_guessed_framed(rule) &&
                        stride_has_room(stride, slot = stride_framed_slot(stride));) {
        uint64_t caller = peek(slot) & host_code_mask(), gap = rule_framed_gap(rule);
        brief_t brief = far_probe(far, caller);
        if (unlikely(!brief_is_for(brief, caller) || !(brief & RULE_CALLED)))
            break;
        /* A guess may lack the frame's size, which only an fp-based caller does without. */
        if (HOST_IS_LINKED && !rule_is_framed((rule_t)(brief & ~RULE_GUESSED)))
            break;
        stride_move(stride, *stride->next++ = caller, slot + 8 + gap, gap, 1, 0);
        stride_flag(stride, UNSPOOL_FRAME_GUESSED);
        rule = (rule_t)brief;
    }
    return stride->next != first;
}

/* Takes a frame that the innermost loops left. Returns false if the stride is over, with *end set
 * if the trace is too. */
static ALWAYS_INLINE bool stride_cross(struct stride *stride, shape_t shape, enum unspool_end *end)
{
    if (shape_is_root(shape)) {
        *end = UNSPOOL_END_ROOT;
        return false;
    }
    if (!shape_is_plain(shape & ~SHAPE_GUESSED) || shape_lacks_size(shape, HOST_IS_LINKED))
        return false;
    if (stride->next == stride->limit) {
        *end = UNSPOOL_END_FULL;
        return false;
    }
    uint64_t slot = stride_slot(stride, shape);
    if (slot > stride->last_slot) {
        if (shape & SHAPE_GUESSED ||
            !stride->hooks->reach(stride->pc, stride->sp, stride->last_slot, slot))
            return false;
        stride->last_slot = page_up(slot + 8) - 8;
    }
    if (shape & SHAPE_GUESSED &&
        !stride->hooks->accepts(stride->lookup, peek(slot) & host_code_mask()))
        return false;
    if (!stride_step(stride, slot, shape_gap(shape, HOST_IS_LINKED), shape_depth(shape, SAVE_FP), 0,
                     host_code_mask()))
        return false;
    if (shape & SHAPE_GUESSED)
        stride_flag(stride, UNSPOOL_FRAME_GUESSED);
    return true;
}

/* Returns UNSPOOL_END_ROOT, UNSPOOL_END_FULL, or END_NONE at a frame that it cannot cross; and
 * there, in *is_at_signal, whether a leap might. */
static ALWAYS_INLINE enum unspool_end stride_local(struct stride *stride,
                                                   const enum stride_mode mode, bool *is_at_signal)
{
    enum unspool_end end = END_NONE;
    shape_t shape = 0;
    do {
        /* A frame with an owner got no brief, and its caller is likely to be of its kind. */
        rule_t rule = 0;
        while (!shape_owner(shape) &&
               unlikely(rule_is_guessed_framed(rule = stride_by_briefs(stride, mode, 0))) &&
               stride_by_guesses(stride, rule))
            continue;
        if (likely((rule & ~RULE_CALLED) == RULE_ROOT))
            return UNSPOOL_END_ROOT;
        shape = rule ? rule_shape(rule)
                     : stride->hooks->shape(stride->lookup, stride->pc, mode == STRIDE_NEAR);
    } while (stride_cross(stride, shape, &end));
    *is_at_signal = shape_kind(shape) == SHAPE_SIGNAL && !(shape & SHAPE_GUESSED);
    return end;
}

/* Finds the region of the current frame, if its cache can serve all of it. */
static ALWAYS_INLINE bool stride_enter(const struct stride *stride, struct code_region *region)
{
    return stride->walk->ops->region(stride->walk, stride->pc - 1, region) &&
           cache_admits(region->start + 1 - region->bias) && region->size < CACHE_ADDRESS_LIMIT &&
           cache_admits(region->start + region->size - region->bias) &&
           wordmap_view(region->cache, 0).slots;
}

/* As stride_local, through the caches of another address space's modules. */
static ALWAYS_INLINE enum unspool_end stride_remote(struct stride *stride, const bool is_linked)
{
    uint64_t code_mask = is_linked ? stride->walk->code_mask : UINT64_MAX;
    for (struct code_region found; stride_enter(stride, &found);) {
        const struct code_region region = found;
        struct wordmap_view view = wordmap_view(region.cache, 0);
        do {
            shape_t shape;
            if (unlikely(
                    !wordmap_probe(view, stride->pc - region.bias, &shape, WORDMAP_PROBES_MAX)))
                return END_NONE;
            uint64_t slot = stride->sp + shape_slot(shape, is_linked);
            if (unlikely(shape >> SHAPE_KIND_SHIFT)) {
                if (!shape_is_plain(shape))
                    return shape_is_root(shape) ? UNSPOOL_END_ROOT : END_NONE;
                slot = stride_framed_slot(stride);
            }
            if (!stride_has_room(stride, slot))
                return stride->next == stride->limit ? UNSPOOL_END_FULL : END_NONE;
            if (!stride_step(stride, slot, shape_gap(shape, is_linked), shape_depth(shape, SAVE_FP),
                             stride->delta, code_mask))
                return END_NONE;
        } while (likely(stride->pc - 1 - region.start < region.size));
    }
    return END_NONE;
}
