/* The hot loop: crosses a run of plain, cached frames, tracking rip, rsp and rbp alone. Anything
 * else makes it stop, and trace.c takes that one frame. It is inlined with constant modes. */
#pragma once
#include "common/sys.h"
#include "x86_64/memo.h"
#include "x86_64/walk.h"

/* Whether the shapes of `owner`, which covers `address`, still hold for the rest of a trace. */
typedef bool confirm_fn(unsigned owner, uint64_t address);

struct stride {
    uint64_t pc, sp;    /* the current frame: a return address that the cache admits */
    uint64_t rbp_at;    /* where, in our own memory, its rbp can be loaded */
    uint64_t *next;     /* the current frame is stored just before this */
    uint64_t *limit;    /* the buffer's end */
    uint64_t last_slot; /* the words from sp to this address can be loaded */
    struct shape_cache *cache;

    /* A local stride's. */
    confirm_fn *confirm;
    uint16_t *confirmed;      /* OWNERS_REMEMBERED of them */
    struct memo *memo;        /* null once it is done with */
    struct memo_entry *fresh; /* where the next walked frame is noted */

    /* A remote stride's: its window's delta, and a way to its regions. */
    uint64_t delta;
    struct walk *walk;
};

enum stride_mode { STRIDE_LOCAL, STRIDE_MEMO, STRIDE_REMOTE };

static ALWAYS_INLINE bool stride_trusts(struct stride *stride, shape_t shape, uint64_t pc)
{
    unsigned owner = shape_owner(shape);
    uint16_t *seen = &stride->confirmed[owner % OWNERS_REMEMBERED];
    if (!owner || *seen == owner)
        return true;
    if (!stride->confirm(owner, pc - 1))
        return false;
    *seen = owner;
    return true;
}

/* Notes a walked frame. With no room left the old frames go first, and then the memo itself. */
static ALWAYS_INLINE bool stride_note(struct stride *stride, struct memo_entry entry)
{
    struct memo *memo = stride->memo;
    if (unlikely(stride->fresh == memo->head)) {
        memo->head = memo->end;
        if (stride->fresh == memo->end) {
            memo->overflowed = true;
            return false;
        }
    }
    *stride->fresh++ = entry;
    return true;
}

/* Copies remembered frames for as long as they are untagged and still on the stack. Each slot is
 * loaded only after the frames before it were confirmed, so a real walk would load it too. */
static ALWAYS_INLINE struct memo_entry *stride_confirm_run(struct memo_entry *entry, uint64_t *next,
                                                           size_t room)
{
    for (; room >= 4; room -= 4, next += 4, entry += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            uint64_t pc = peek(memo_sp(&entry[i + 1]) - 8);
            if (unlikely(pc != entry[i + 1].code))
                return entry + i;
            next[i] = pc;
        }
    }
    for (; room && peek(memo_sp(&entry[1]) - 8) == entry[1].code; room--)
        *next++ = (++entry)->code;
    return entry;
}

/* Follows the remembered frames from `first`, the current one. Every input of a real walk is
 * confirmed, in order: each return address, each owner, and the rbp of each rbp-based frame.
 * END_NONE leaves the stride at the last frame that could be confirmed. */
static ALWAYS_INLINE enum unspool_end stride_follow(struct stride *stride, struct memo_entry *first)
{
    struct memo *memo = stride->memo;
    struct memo_entry *entry = first, *rbp_entry = first;
    enum unspool_end end = END_NONE;
    for (;;) {
        uint64_t code = entry->code;
        if (code & SHAPE_TAG) {
            if (unlikely(!stride_trusts(stride, code, code & ~SHAPE_TAG)))
                break;
            if (!shape_is_plain(code)) {
                end = shape_kind(code) == SHAPE_END ? UNSPOOL_END_ROOT : END_NONE;
                break;
            }
            if (shape_kind(code) == SHAPE_RBP) {
                stride->rbp_at = memo_rbp_at(rbp_entry, entry, stride->rbp_at);
                rbp_entry = entry;
                if (peek(stride->rbp_at) + 16 != memo_sp(&entry[1]))
                    break;
            }
        }
        struct memo_entry *reached =
            stride_confirm_run(entry, stride->next, stride->limit - stride->next);
        stride->next += reached - entry;
        entry = reached;
        if (unlikely(stride->next == stride->limit)) {
            end = UNSPOOL_END_FULL;
            break;
        }
        uint64_t pc = entry[1].code & ~SHAPE_TAG;
        if (peek(memo_sp(&entry[1]) - 8) != pc)
            break;
        *stride->next++ = pc;
        entry++;
    }

    memo->reused += entry - first + 1;
    if (likely(end)) {
        memo_commit(memo, stride->fresh, first);
        stride->memo = NULL;
        return end;
    }
    stride->pc = entry->code & ~SHAPE_TAG;
    stride->sp = memo_sp(entry);
    stride->rbp_at = memo_rbp_at(rbp_entry, entry, stride->rbp_at);
    if (entry != first) /* on a foreign stack, the page that was just read is new */
        stride->last_slot = MAX(stride->last_slot, page_up(stride->sp) - 8);
    memo->head = entry + 1;
    for (; first != entry; first++)
        *stride->fresh++ = *first;
    return END_NONE;
}

/* Returns UNSPOOL_END_ROOT, UNSPOOL_END_FULL, or END_NONE at a frame that it cannot cross. */
static ALWAYS_INLINE enum unspool_end stride_run(struct stride *stride, const enum stride_mode mode)
{
    const uint64_t delta = mode == STRIDE_REMOTE ? stride->delta : 0;
    struct code_region region = {0};
    struct cache_view view = {0};
    if (mode != STRIDE_REMOTE)
        view = cache_view(stride->cache);

    for (;;) {
        struct memo_entry *remembered;
        if (mode == STRIDE_MEMO && memo_find(stride->memo, stride->pc, stride->sp, &remembered)) {
            enum unspool_end end = stride_follow(stride, remembered);
            if (likely(end))
                return end;
        }
        uint64_t pc = stride->pc, sp = stride->sp;
        if (mode == STRIDE_REMOTE && unlikely(pc - 1 - region.start >= region.size)) {
            struct code_region found;
            if (!stride->walk->ops->region(stride->walk, pc - 1, &found))
                return END_NONE;
            region = found;
            view = cache_view(region.cache);
            if (!view.slots)
                return END_NONE;
        }
        shape_t shape;
        if (mode == STRIDE_REMOTE && unlikely(!cache_admits(pc - region.bias)))
            return END_NONE;
        if (unlikely(!cache_probe(view, pc - region.bias, &shape)))
            return END_NONE;

        if (unlikely(shape >> SHAPE_KIND_SHIFT > SHAPE_RBP)) {
            if (mode != STRIDE_REMOTE && !stride_trusts(stride, shape, pc))
                return END_NONE;
            if (shape_is_root(shape)) {
                if (mode == STRIDE_MEMO)
                    stride_note(stride, memo_entry(pc, sp, shape));
                return UNSPOOL_END_ROOT;
            }
            if (!shape_is_plain(shape))
                return END_NONE;
        }
        if (unlikely(stride->next == stride->limit))
            return UNSPOOL_END_FULL;

        /* No branch on the base register: nothing predicts it in a stack that is new. A signed
         * comparison also turns away an rbp so large that adding to it would wrap. */
        uint64_t base =
            choose(shape & shape_make(SHAPE_RBP, 8) & SHAPE_TAG, peek(stride->rbp_at), sp);
        uint64_t slot = base + shape_offset(shape);
        if (unlikely((int64_t)base < (int64_t)sp || slot > stride->last_slot))
            return END_NONE;
        uint64_t caller = peek(slot + delta);
        if (unlikely(!cache_admits(caller)))
            return END_NONE;
        if (mode == STRIDE_MEMO && unlikely(!stride_note(stride, memo_entry(pc, sp, shape))))
            return END_NONE;

        uint64_t depth = shape_depth(shape, SAVE_RBP);
        stride->rbp_at = choose(depth, slot + delta - 8 * depth, stride->rbp_at);
        stride->sp = slot + 8;
        stride->pc = *stride->next++ = caller;
    }
}

/* Ends the trace's use of the memo, if following it has not. */
static ALWAYS_INLINE void stride_finish(struct stride *stride)
{
    if (stride->memo)
        memo_replace(stride->memo, stride->fresh);
    stride->memo = NULL;
}
