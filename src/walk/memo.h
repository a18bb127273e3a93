/* A thread's previous trace. Successive traces share their outer frames, so a trace first compares
 * the remembered return addresses with the stack, from the outermost inwards, by loads that do not
 * depend on each other. The innermost one that is unchanged is its goal. It then walks from its
 * caller until it lands on the goal, and takes the rest as remembered.
 *
 * That is exact: a walk from the goal would find the same return addresses in the same slots, given
 * the same shapes, and the same fp in each fp-based frame. Those are checked on landing.
 *
 *   0                  walked          head         goal                 capacity
 *   | this trace's frames |    free     | left since | unchanged ... outermost |
 *
 * A memo holds one run of plain frames on the thread's own stack, which stays readable. Places on
 * it are kept as offsets from its top. The outermost frame is the root, or else the anchor: one
 * that the run could not cross, from which a stride goes on. */
#pragma once
#include <string.h>

#include "walk/stride.h"

/* The fp of an fp-based frame, and where it was loaded from. */
struct memo_link {
    int32_t source, fp;
};

struct memo {
    uint64_t state; /* of the process's code, for which the frames were found */
    int32_t capacity, head;
    int32_t anchor_fp_at; /* the stride's fp_at in the outermost frame */
    bool is_rooted;
    bool overflowed; /* a trace had more frames than fit */
    /* Innermost first. Just before the head, each has an entry that stops a search. */
    struct memo_link *links;
    int32_t *slots;
    uint64_t *pcs;
};

static inline void memo_init(struct memo *memo, size_t bytes)
{
    size_t capacity = (bytes - sizeof *memo) / (sizeof *memo->links + 4 + 8) & -(size_t)2;
    memo->capacity = memo->head = (int32_t)capacity;
    memo->overflowed = false;
    memo->links = (struct memo_link *)(memo + 1);
    memo->slots = (int32_t *)(memo->links + capacity);
    memo->pcs = (uint64_t *)(memo->slots + capacity);
}

/* The first of the remembered frames whose return addresses are all still there. */
static ALWAYS_INLINE long memo_find_goal(const struct memo *memo, uint64_t top)
{
    const int32_t *slots = memo->slots;
    const uint64_t *pcs = memo->pcs;
    long goal = memo->capacity;
    if (unlikely(memo->head == goal))
        return goal;
    for (;; goal -= 4) {
#pragma GCC unroll 4
        for (long i = 1; i <= 4; i++)
            if (unlikely(peek(top + slots[goal - i]) != pcs[goal - i]))
                return goal - i + 1;
    }
}

/* Checks the links of the frames from the stride's on. Returns the first of them; or null, and in
 * *sp the caller of the outermost frame whose fp has changed. */
static ALWAYS_INLINE struct memo_link *memo_check_links(struct memo *memo, const struct stride *at,
                                                        uint64_t top, uint64_t *sp)
{
    struct memo_link *link = memo->links + memo->capacity - 1;
    long floor = (long)(at->sp - top);
    for (; link->source >= floor; link--)
        if (unlikely(peek(top + link->source) != top + link->fp))
            goto changed;
    if (link->fp < floor)
        return link + 1;
    /* The innermost had its fp from a frame that has been left. */
    link->source = (int32_t)(at->fp_at - top);
    if (likely(peek(at->fp_at) == top + link->fp))
        return link;
changed:
    *sp = top + link->fp + 16;
    return NULL;
}

/* How a trace went, for the caller to judge whether the memo pays. */
struct memo_run {
    long walked, count; /* the frames that were walked, and all those of the run */
    long goal;          /* the walked ones go just before this */
};

/* The rule at an address that the near table lacks; 0 if the run must end there. Frames too large
 * for a rule are no rarity near the root, so they get one for their last word, and add to *sp. */
static ALWAYS_INLINE rule_t memo_missed_rule(const struct stride *at, uint64_t *sp)
{
    shape_t shape = at->hooks->shape(at->lookup, at->pc, true);
    rule_t rule = rule_of(shape);
    if (unlikely(!rule) && shape >> SHAPE_KIND_SHIFT == SHAPE_SP) {
        *sp += shape_offset(shape);
        return (rule_t)(8 | shape_depth(shape, SAVE_FP));
    }
    return shape_owner(shape) ? 0 : rule;
}

/* Walks from the stride's frame to a remembered one, or else to the end of the run. The links are
 * left in order, and the walked frames at the front. */
static ALWAYS_INLINE struct memo_run memo_walk(struct memo *memo, struct stride *at, uint64_t top)
{
    uint64_t *pcs = memo->pcs;
    int32_t *slots = memo->slots;
    struct memo_link *fresh = memo->links, *kept;
    long walked = 0, goal = memo_find_goal(memo, top);
    uint64_t lowest = at->sp; /* that a goal's sp may be */
    rule_t rule = 0;
    for (;;) {
        /* A slot that is no longer in use may well hold its old address. */
        while (goal < memo->capacity && top + slots[goal] + 8 < lowest)
            goal++;
        uint64_t goal_sp = goal < memo->capacity ? top + slots[goal] + 8 : UINT64_MAX;
        for (; at->sp < goal_sp; walked++) {
            uint64_t sp = at->sp, fp = 0;
            pcs[walked] = at->pc;
            slots[walked] = (int32_t)(sp - 8 - top);
            if (unlikely(walked + 2 >= goal))
                break;
            brief_t brief =
                atomic_load_explicit(near_place(at->near, at->pc), memory_order_relaxed);
            rule = likely(brief_is_for(brief, at->pc)) ? (rule_t)brief : memo_missed_rule(at, &sp);
            if (likely(rule > 0)) {
                sp += rule & RULE_SIZE;
            } else if (rule_is_framed(rule) && (fp = peek(at->fp_at)) - sp <= top - sp) {
                sp = fp + 16;
            } else {
                goto ended;
            }
            uint64_t caller;
            if (unlikely(sp > top) || unlikely(!cache_admits(caller = peek(sp - 8))))
                goto ended;
            if (rule < 0)
                *fresh++ = (struct memo_link){(int32_t)(at->fp_at - top), (int32_t)(fp - top)};
            stride_move(at, caller, sp, rule & RULE_SAVE, 0);
        }
        lowest = at->sp;
        if (likely(at->sp == goal_sp)) {
            if (likely(kept = memo_check_links(memo, at, top, &lowest)))
                break;
        } else if (at->sp < goal_sp) {
            /* With no room left the remembered frames go first, and then the run ends. */
            if (goal == memo->capacity) {
                memo->overflowed = true;
                rule = 0;
                goto ended;
            }
            goal = memo->capacity;
        }
    }
    if (memo->anchor_fp_at < (long)(at->sp - top))
        memo->anchor_fp_at = (int32_t)(at->fp_at - top);
    goto joined;

ended:
    walked++;
    goal = memo->capacity;
    kept = memo->links + goal;
    memo->is_rooted = (rule & ~RULE_CALLED) == RULE_ROOT;
    memo->anchor_fp_at = (int32_t)(at->fp_at - top);
joined:
    while (fresh != memo->links)
        *--kept = *--fresh;
    kept[-1] = (struct memo_link){INT32_MIN, INT32_MIN};
    return (struct memo_run){walked, walked + memo->capacity - goal, goal};
}

/* Moves the walked frames up to the goal, and copies them to `out` too unless that is null. Word by
 * word, since they were just stored so, and a wider load would have to wait for the stores. */
static ALWAYS_INLINE void memo_commit(struct memo *memo, struct memo_run run, uint64_t *out)
{
    const volatile uint64_t *walked_pcs = memo->pcs;
    long head = run.goal - run.walked;
    uint64_t *pcs = memo->pcs + head;
    int32_t *slots = memo->slots + head;
    for (long i = run.walked; i--;) {
        uint64_t pc = pcs[i] = walked_pcs[i];
        slots[i] = memo->slots[i];
        if (out)
            out[i] = pc;
    }
    /* If the innermost slot holds its address, then it does not hold this one. */
    slots[-1] = slots[0];
    pcs[-1] = ~pcs[0];
    memo->head = (int32_t)head;
}

/* Stores the run of frames that starts at the stride's, but for the first `skip`. Returns END_NONE
 * with the stride at the anchor, which it has stored unless the run is no longer than `skip`. */
static ALWAYS_INLINE enum unspool_end memo_trace(struct memo *memo, struct stride *at, uint64_t top,
                                                 long skip, struct memo_run *done)
{
    enum { ROUND = 8 };
    struct memo_run run = *done = memo_walk(memo, at, top);
    long room = at->limit - at->next;
    if (likely(!skip && run.count >= ROUND && run.count <= room)) {
        /* From the outside in, by whole rounds; the walked frames then replace any overrun. */
        const uint64_t *pcs = memo->pcs + memo->capacity - run.count;
        for (long end = run.count; end > run.walked; end -= ROUND) {
            long start = MAX(end - ROUND, 0);
            memcpy(at->next + start, pcs + start, ROUND * sizeof *pcs);
        }
        memo_commit(memo, run, at->next);
        at->next += run.count;
    } else {
        memo_commit(memo, run, NULL);
        const volatile uint64_t *pcs = memo->pcs + memo->head;
        for (long i = skip; i < MIN(run.count, skip + room); i++)
            *at->next++ = pcs[i];
        if (run.count > skip + room)
            return UNSPOOL_END_FULL;
    }
    if (likely(memo->is_rooted))
        return UNSPOOL_END_ROOT;
    at->pc = memo->pcs[memo->capacity - 1];
    at->sp = top + memo->slots[memo->capacity - 1] + 8;
    at->fp_at = top + memo->anchor_fp_at;
    return END_NONE;
}
