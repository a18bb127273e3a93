/* The hot loop. A stride crosses a run of plain, cached frames, tracking pc, sp and fp alone, and
 * stores each return address. At any other frame it stops with nothing changed, and trace.c takes
 * that one frame. It is inlined with a constant mode and machine.
 *
 *                 |     ...      | <- last_slot: no word above this is loaded
 *                 | return addr. | <- slot = sp + offset; the next pc, and the next sp is above it
 *                 |   saved fp   | <- the next fp_at, if the shape saves fp
 *           sp -> |    locals    |
 *                 |      pc      |
 *                 |     ...      | <- fp_at: where an inner frame, or the entry, saved fp
 *
 * A local stride does not check the cache's generation: its caller does, once, at the end. */
#pragma once
#include "common/sys.h"
#include "walk/memo.h"
#include "walk/walk.h"

/* A signal frame and the frame that it interrupted, crossed at once. */
struct leap {
    uint64_t interrupted;              /* the exact pc */
    uint64_t pc, sp, fp_at, last_slot; /* as in struct stride, for the interrupted frame's caller */
};

/* What a local stride asks of its address space. */
struct stride_hooks {
    /* Whether the shapes of `owner`, which covers `address`, hold for the rest of the trace. */
    bool (*confirm)(unsigned owner, uint64_t address);
    /* The shape at an address that the cache lacks. */
    shape_t (*learn)(uint64_t pc, bool is_exact);
    /* From the ucontext_t at `context`, if that needs no walk. */
    bool (*leap)(uint64_t context, uint16_t *confirmed, struct leap *leap);
    /* Whether the frame at (pc, sp) may load `slot`, which lies beyond `last_slot`. */
    bool (*reach)(uint64_t pc, uint64_t sp, uint64_t last_slot, uint64_t slot);
};

struct stride {
    uint64_t pc, sp;    /* the current frame: a return address that the cache admits */
    uint64_t fp_at;     /* where, in our own memory, its fp can be loaded */
    uint64_t *next;     /* the current frame is stored just before this */
    uint64_t *limit;    /* the buffer's end */
    uint64_t last_slot; /* the words from sp to this address can be loaded */

    /* Only a local stride has these. */
    struct wordmap *cache;
    uint64_t generation;
    const struct stride_hooks *hooks;
    uint16_t *confirmed;      /* OWNERS_REMEMBERED of them */
    struct memo *memo;        /* null once it is done with */
    struct memo_entry *fresh; /* where the next walked frame is noted */
    uint64_t *interrupted;    /* the frame that a leap stored; only the first stride may leap */

    /* Only a remote stride has these: its window's delta, and a way to its regions. */
    uint64_t delta;
    struct walk *walk;
};

enum stride_mode { STRIDE_LOCAL = 0, STRIDE_MEMO = 1, STRIDE_REMOTE = 2, STRIDE_LEAPING = 4 };

static ALWAYS_INLINE bool stride_has_confirmed(const struct stride *stride, shape_t shape)
{
    unsigned owner = shape_owner(shape);
    return !owner || stride->confirmed[owner % OWNERS_REMEMBERED] == owner;
}

static ALWAYS_INLINE bool stride_trusts(struct stride *stride, shape_t shape, uint64_t pc)
{
    unsigned owner = shape_owner(shape);
    if (likely(stride_has_confirmed(stride, shape)))
        return true;
    if (!stride->hooks->confirm(owner, pc - 1))
        return false;
    stride->confirmed[owner % OWNERS_REMEMBERED] = owner;
    return true;
}

/* Notes a walked frame. With no room left the old frames go first, and then the memo itself. */
static ALWAYS_INLINE bool stride_note(struct stride *stride, uint64_t pc, uint64_t sp,
                                      shape_t shape)
{
    struct memo *memo = stride->memo;
    if (unlikely(stride->fresh == memo->head)) {
        memo->head = memo->end;
        if (stride->fresh == memo->end) {
            memo->overflowed = true;
            return false;
        }
    }
    memo_set(stride->fresh++, pc, sp, shape);
    return true;
}

/* Whether a remembered frame with this tag leads on. If it ends the trace instead, *end says how.
 */
static ALWAYS_INLINE bool stride_admits(struct stride *stride, uint64_t code, enum unspool_end *end)
{
    if (!stride_trusts(stride, code, code & ~SHAPE_TAG))
        return false;
    if (shape_kind(code) == SHAPE_END)
        *end = UNSPOOL_END_ROOT;
    else if ((code & MEMO_BARRIER) == MEMO_CUT && stride->next == stride->limit)
        *end = UNSPOOL_END_FULL;
    return shape_is_plain(code);
}

/* Follows the remembered frames from `first`, the current one. Every input of a real walk is
 * confirmed, in order: each return address, each owner, and the fp of each fp-based frame.
 * END_NONE leaves the stride at the last frame that could be confirmed. */
static ALWAYS_INLINE enum unspool_end stride_follow(struct stride *stride, struct memo_entry *first)
{
    struct memo *memo = stride->memo;
    struct memo_entry *entry = first;
    enum unspool_end end = END_NONE;

    /* The first entry that would not fit in the buffer is made to fail, for now. */
    const uint64_t *start = stride->next;
    struct memo_entry *cut = NULL;
    if (unlikely((uintptr_t)(stride->limit - start + 1) * sizeof *first <
                 (uintptr_t)memo->end - (uintptr_t)first)) {
        cut = first + (stride->limit - start + 1);
        cut->watch = (uintptr_t)&memo_never;
    }

    while (likely(entry->code >> SHAPE_KIND_SHIFT <= SHAPE_FP) ||
           stride_admits(stride, entry->code, &end)) {
        struct memo_place reached = usp_memo_confirm(entry, stride->next, stride->limit, first,
                                                     stride->fp_at, stride->confirmed);
        entry = reached.entry;
        stride->next = reached.next;
        if (likely(entry->code >> SHAPE_KIND_SHIFT == SHAPE_END)) { /* a root with no owner */
            end = UNSPOOL_END_ROOT;
            break;
        }
        if (shape_is_plain(entry->code) && stride_has_confirmed(stride, entry->code)) {
            end = stride->next == stride->limit ? UNSPOOL_END_FULL : END_NONE;
            break;
        }
    }
    if (unlikely(cut))
        cut->watch = memo_watch(cut->code, memo_sp(cut));

    memo->reused += stride->next - start + 1;
    if (likely(end)) {
        memo_commit(memo, stride->fresh, first);
        stride->memo = NULL;
        return end;
    }
    stride->pc = entry->code & ~SHAPE_TAG;
    stride->sp = memo_sp(entry);
    stride->fp_at = memo_fp_at(first, entry, stride->fp_at);
    if (entry != first) /* on a foreign stack, the page that was just read is new */
        stride->last_slot = MAX(stride->last_slot, page_up(stride->sp) - 8);
    memo->head = entry + 1;
    for (; first != entry; first++)
        *stride->fresh++ = *first;
    return END_NONE;
}

static ALWAYS_INLINE void stride_land(struct stride *stride, const struct leap *leap)
{
    stride->sp = leap->sp;
    stride->fp_at = leap->fp_at;
    stride->last_slot = leap->last_slot;
    stride->interrupted = stride->next;
    *stride->next++ = leap->interrupted;
    stride->pc = *stride->next++ = leap->pc;
}

static ALWAYS_INLINE bool stride_leap(struct stride *stride, const struct arch *arch)
{
    struct leap leap;
    if (stride->interrupted || stride->limit - stride->next < 2 ||
        stride->sp + arch->signal_bytes - 8 > stride->last_slot ||
        !stride->hooks->leap(stride->sp, stride->confirmed, &leap))
        return false;
    stride_land(stride, &leap);
    if (stride->memo) /* the handler's frames will be somewhere else next time */
        stride->fresh = stride->memo->entries;
    return true;
}

/* Moves to the caller, whose address is in `slot`. */
static ALWAYS_INLINE bool stride_step(struct stride *stride, shape_t shape, uint64_t slot,
                                      const enum stride_mode mode)
{
    uint64_t loadable = mode & STRIDE_REMOTE ? slot + stride->delta : slot;
    uint64_t caller = peek(loadable);
    if (unlikely(!cache_admits(caller)) ||
        (mode & STRIDE_MEMO && unlikely(!stride_note(stride, stride->pc, stride->sp, shape))))
        return false;
    /* No branch: whether a frame saves fp is a toss of a coin. */
    uint64_t depth = shape_depth(shape, SAVE_FP);
    stride->fp_at = choose(depth, loadable - 8 * depth, stride->fp_at);
    stride->sp = slot + 8;
    stride->pc = *stride->next++ = caller;
    return true;
}

/* The slot of a plain frame's return address; beyond any window if fp is wild. With a branch on
 * the kind, code built with frame pointers never waits for the table. */
static ALWAYS_INLINE uint64_t stride_slot(const struct stride *stride, shape_t shape)
{
    if (likely(shape_kind(shape) == SHAPE_SP))
        return stride->sp + shape_offset(shape);
    uint64_t fp = peek(stride->fp_at);
    return likely((int64_t)fp >= (int64_t)stride->sp) ? fp + 8 : UINT64_MAX;
}

/* Where stacks are new each time, a walk mostly waits for table slots. Return addresses lie 16
 * bytes apart, so the slots of the next few candidates are fetched while it waits. A wrong one
 * costs a wasted prefetch and nothing else. */
static ALWAYS_INLINE void stride_look_ahead(const struct stride *stride, struct wordmap_view view,
                                            uint64_t *ahead)
{
    enum { WORDS = 6, DISTANCE = 256 };
    uint64_t from = MIN(MAX(*ahead, stride->sp + 8), stride->sp + 8 + DISTANCE);
    *ahead = from + 16 * WORDS;
    if (unlikely(*ahead > stride->last_slot))
        return;
#pragma GCC unroll 6
    for (int i = 0; i < WORDS; i++)
        __builtin_prefetch(wordmap_slot(view, peek(from + 16 * i), 0));
}

/* The innermost loop, which calls nothing so as to keep its registers. It returns at the first
 * frame that needs more: true, and the entry, if that frame is remembered. */
static ALWAYS_INLINE bool stride_walk(struct stride *stride, struct code_region region,
                                      struct memo_entry **remembered, const enum stride_mode mode)
{
    uint64_t ahead = 0;
    if (mode & STRIDE_MEMO && memo_find(stride->memo, stride->pc, stride->sp, remembered))
        return true;
    struct wordmap_view view = wordmap_view(region.cache, stride->generation);
    do {
        uint64_t pc = stride->pc;
        if (!(mode & (STRIDE_MEMO | STRIDE_REMOTE)))
            stride_look_ahead(stride, view, &ahead);
        shape_t shape;
        if ((mode & STRIDE_REMOTE && unlikely(pc - 1 - region.start >= region.size)) ||
            unlikely(!wordmap_probe(view, pc - region.bias, &shape)))
            return false;
        uint64_t slot = stride->sp + shape_offset(shape);
        if (unlikely(shape >> SHAPE_KIND_SHIFT)) {
            if (!shape_is_plain(shape) ||
                (!(mode & STRIDE_REMOTE) && !stride_has_confirmed(stride, shape)))
                return false;
            slot = stride_slot(stride, shape);
        }
        if (unlikely(stride->next == stride->limit) || unlikely(slot > stride->last_slot) ||
            unlikely(!stride_step(stride, shape, slot, mode)))
            return false;
    } while (!(mode & STRIDE_MEMO && memo_find(stride->memo, stride->pc, stride->sp, remembered)));
    return true;
}

/* Finds the region of the current frame, if its cache can serve all of it. */
static ALWAYS_INLINE bool stride_enter(const struct stride *stride, struct code_region *region)
{
    struct code_region found;
    if (!stride->walk->ops->region(stride->walk, stride->pc - 1, &found) ||
        !cache_admits(found.start + 1 - found.bias) || found.size >= CACHE_ADDRESS_LIMIT ||
        !cache_admits(found.start + found.size - found.bias) || !wordmap_view(found.cache, 0).slots)
        return false;
    *region = found;
    return true;
}

/* Returns UNSPOOL_END_ROOT, UNSPOOL_END_FULL, or END_NONE at a frame that it cannot cross. Only a
 * leaping stride needs `arch`. */
static ALWAYS_INLINE enum unspool_end stride_run(struct stride *stride, const enum stride_mode mode,
                                                 const struct arch *arch)
{
    const bool is_remote = mode & STRIDE_REMOTE;
    struct code_region region = {.cache = stride->cache};
    if (is_remote && !stride_enter(stride, &region))
        return END_NONE;
    for (;;) {
        struct memo_entry *remembered;
        if (stride_walk(stride, region, &remembered, mode)) {
            enum unspool_end end = stride_follow(stride, remembered);
            if (likely(end))
                return end;
            continue;
        }
        if (is_remote && stride->pc - 1 - region.start >= region.size) {
            if (!stride_enter(stride, &region))
                return END_NONE;
            continue;
        }

        shape_t shape;
        if (!wordmap_probe(wordmap_view(region.cache, stride->generation), stride->pc - region.bias,
                           &shape)) {
            if (is_remote)
                return END_NONE;
            shape = stride->hooks->learn(stride->pc, false);
        }
        if (!is_remote && !stride_trusts(stride, shape, stride->pc))
            return END_NONE;
        if (shape_is_root(shape)) {
            if (mode & STRIDE_MEMO)
                stride_note(stride, stride->pc, stride->sp, shape);
            return UNSPOOL_END_ROOT;
        }
        if (!shape_is_plain(shape)) {
            if (mode & STRIDE_LEAPING && shape_kind(shape) == SHAPE_SIGNAL &&
                !(shape & SHAPE_GUESSED) && stride_leap(stride, arch))
                continue;
            return END_NONE;
        }
        if (stride->next == stride->limit) {
            if (mode & STRIDE_MEMO)
                stride_note(stride, stride->pc, stride->sp, (shape & ~MEMO_BARRIER) | MEMO_CUT);
            return UNSPOOL_END_FULL;
        }
        uint64_t slot = stride_slot(stride, shape);
        if (slot > stride->last_slot) {
            if (is_remote || !stride->hooks->reach(stride->pc, stride->sp, stride->last_slot, slot))
                return END_NONE;
            stride->last_slot = page_up(slot + 8) - 8;
        }
        if (!stride_step(stride, shape, slot, mode))
            return END_NONE;
    }
}

/* Ends the trace's use of the memo, if following it has not. */
static ALWAYS_INLINE void stride_finish(struct stride *stride)
{
    if (stride->memo)
        memo_replace(stride->memo, stride->fresh);
    stride->memo = NULL;
}
