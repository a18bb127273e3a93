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
 * On a linked machine a slot does not tell the frame's sp, which is kept too. A walk may come to
 * the goal by another slot, so on landing it checks the pc, and notes the slot anew.
 *
 * A memo holds one run of plain frames on the thread's own stack, which stays readable. Places on
 * it are kept as offsets from its top. The outermost frame is the root, or else the anchor, from
 * which a stride goes on: a frame that the run could not cross, or one beyond the caller's buffer.
 * A run that ends at a signal frame is not kept, so that the memo can serve the frames behind it.
 */
#pragma once
#include <string.h>

#include "walk/stride.h"

/* The fp of an fp-based frame, and where it was loaded from. */
struct memo_link {
    int32_t source, fp;
};

enum { MEMO_ANCHOR, MEMO_ROOT, MEMO_CUT };

enum {
    MEMO_FIRST_STEPS = 2,            /* are walked before the goal is sought */
    MEMO_GAP = MEMO_FIRST_STEPS + 2, /* entries stay free before the head */
    MEMO_SPARE = 16,                 /* frames are walked beyond the caller's buffer */
    MEMO_ELSEWHERE = INT32_MIN,      /* a place that is not on the thread's own stack */
};

struct memo {
    uint64_t state; /* of the process's code, for which the frames were found */
    int32_t capacity, head;
    int32_t anchor_fp_at; /* the stride's fp_at in the outermost frame */
    uint8_t outermost;    /* MEMO_ROOT, MEMO_ANCHOR or MEMO_CUT */
    bool repeats;         /* the last trace was the same as the one before, down to the root */
    bool overflowed;      /* a trace had more frames than fit */
    /* Innermost first. Just before the head, each has an entry that stops a search. */
    struct memo_link *links;
    int32_t *slots;
    uint64_t *pcs;
};

/* On a linked machine they follow the slots, with as many entries. */
static ALWAYS_INLINE int32_t *memo_sps(const struct memo *memo)
{
    return memo->slots + memo->capacity;
}

static ALWAYS_INLINE uint64_t memo_sp(const struct memo *memo, long index, uint64_t top)
{
    return HOST_IS_LINKED ? top + memo_sps(memo)[index] : top + memo->slots[index] + 8;
}

static inline void memo_init(struct memo *memo, size_t bytes)
{
    size_t capacity =
        (bytes - sizeof *memo) / (sizeof *memo->links + 4 + 4UL * HOST_IS_LINKED + 8) & -(size_t)2;
    memo->capacity = memo->head = (int32_t)capacity;
    memo->overflowed = memo->repeats = false;
    memo->links = (struct memo_link *)(memo + 1);
    memo->slots = (int32_t *)(memo->links + capacity);
    memo->pcs = (uint64_t *)(memo->slots + (1 + HOST_IS_LINKED) * capacity);
}

static ALWAYS_INLINE int32_t memo_place(uint64_t address, uint64_t top)
{
    return top - address <= INT32_MAX ? (int32_t)(address - top) : MEMO_ELSEWHERE;
}

/* The first of the remembered frames whose return addresses are all still there. */
static ALWAYS_INLINE long memo_find_goal(const struct memo *memo, uint64_t top)
{
    const int32_t *slots = memo->slots;
    const uint64_t *pcs = memo->pcs;
    const uint64_t code_mask = host_code_mask();
    long goal = memo->capacity;
    if (unlikely(memo->head == goal))
        return goal;
    for (;; goal -= 4) {
#pragma GCC unroll 4
        for (long i = 1; i <= 4; i++)
            if (unlikely((peek(top + slots[goal - i]) & code_mask) != pcs[goal - i]))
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
    link->source = memo_place(at->fp_at, top);
    if (likely(peek(at->fp_at) == top + link->fp))
        return link;
changed:
    *sp = top + link->fp + 16;
    return NULL;
}

/* Stores the whole memo, if the stride stands at its head and nothing has changed. */
static ALWAYS_INLINE bool memo_repeat(struct memo *memo, struct stride *at, uint64_t top)
{
    const int32_t *slots = memo->slots + memo->head;
    const uint64_t *pcs = memo->pcs + memo->head;
    long count = memo->capacity - memo->head;
    uint64_t *out = at->next, unused, code_mask = host_code_mask();
    if (!count || count > at->limit - out || memo_sp(memo, memo->head, top) != at->sp ||
        (HOST_IS_LINKED && pcs[0] != at->pc))
        return false;
#pragma GCC unroll 4
    for (long i = 0; i < count; i++)
        if (unlikely((out[i] = peek(top + slots[i]) & code_mask) != pcs[i]))
            return false;
    if (!memo_check_links(memo, at, top, &unused))
        return false;
    at->next += count;
    return true;
}

/* How a trace went, for the caller to judge whether the memo pays. */
struct memo_run {
    long walked, count; /* the frames that were walked, and all those of the run */
    long goal;          /* the walked ones go just before this; 0 if they end at a signal frame */
};

/* The rule at an address that the near table lacks; 0 if the run must end there. Frames too large
 * for a rule are no rarity near the root, so they get one for their return address. What lies below
 * that is added to *sp, and what lies above to *gap. */
static ALWAYS_INLINE rule_t memo_missed_rule(const struct stride *at, uint64_t *sp, uint64_t *gap)
{
    shape_t shape = at->hooks->shape(at->lookup, at->pc, true);
    rule_t rule = rule_of(shape);
    if (unlikely(!rule) && shape >> SHAPE_KIND_SHIFT == SHAPE_SP) {
        shape_t least = HOST_IS_LINKED ? shape_linked(SHAPE_SP, 8, 0) : shape_make(SHAPE_SP, 0);
        *sp += shape_slot(shape, HOST_IS_LINKED) - (uint64_t)shape_slot(least, HOST_IS_LINKED);
        *gap = shape_gap(shape, HOST_IS_LINKED);
        return rule_of(least | shape_saving(SAVE_FP, shape_depth(shape, SAVE_FP)));
    }
    return shape_owner(shape) ? 0 : rule;
}

/* What a walk has put at the front of the memo. */
struct memo_walker {
    long walked;
    struct memo_link *fresh;
    uint64_t slot; /* on a linked machine: where the stride's pc was found */
    rule_t rule;   /* of the frame at which the run ended */
};

/* Walks while sp is below `goal_sp`, until `most` frames have been walked. Returns false at a frame
 * that ends the run. Unless it has reached `goal_sp`, it has also stored the stride's frame. */
static ALWAYS_INLINE bool memo_advance(struct memo *memo, struct memo_walker *walker,
                                       struct stride *at, uint64_t top, uint64_t goal_sp, long most)
{
    uint64_t *pcs = memo->pcs;
    int32_t *slots = memo->slots;
    const uint64_t code_mask = host_code_mask();
    for (; at->sp < goal_sp; walker->walked++) {
        uint64_t sp = at->sp, fp = 0, beyond = 0, caller;
        pcs[walker->walked] = at->pc;
        slots[walker->walked] = (int32_t)((HOST_IS_LINKED ? walker->slot : sp - 8) - top);
        if (HOST_IS_LINKED)
            memo_sps(memo)[walker->walked] = (int32_t)(sp - top);
        if (unlikely(walker->walked >= most))
            break;
        brief_t brief = atomic_load_explicit(near_place(at->near, at->pc), memory_order_relaxed);
        if (unlikely(!brief_is_for(brief, at->pc)))
            brief = (uint16_t)memo_missed_rule(at, &sp, &beyond);
        rule_t rule = walker->rule = (rule_t)brief;
        uint64_t size = rule_size(brief) + beyond;
        if (likely(rule > 0)) {
            uint64_t gap = rule_gap(brief) + beyond;
            if (unlikely(sp + size > top))
                return false;
            /* The load adds the two itself, a cycle sooner. */
            if (unlikely(!cache_admits(caller = peek(hide(sp) + size - gap - 8) & code_mask)))
                return false;
            stride_move(at, caller, sp + size, gap, rule_save(brief), 0);
            walker->slot = sp + size - gap - 8;
        } else {
            uint64_t gap = rule_framed_gap(brief);
            if (!rule_is_framed(rule) || (fp = peek(at->fp_at)) - sp > top - sp ||
                fp + 16 + gap > top || !cache_admits(caller = peek(fp + 8) & code_mask))
                return false;
            *walker->fresh++ = (struct memo_link){memo_place(at->fp_at, top), (int32_t)(fp - top)};
            at->fp_at = fp;
            walker->slot = fp + 8;
            at->sp = fp + 16 + gap;
            at->pc = caller;
        }
    }
    return true;
}

/* Walks from the stride's frame to a remembered one, or else to the end of the run, or for `wanted`
 * frames. The links are left in order, and the walked frames at the front. */
static ALWAYS_INLINE struct memo_run memo_walk(struct memo *memo, struct stride *at, uint64_t top,
                                               long wanted)
{
    struct memo_walker walker = {.fresh = memo->links, .slot = at->sp - 8};
    struct memo_link *kept;
    /* These steps wait for one load after another, while the goal's loads are under way. */
    if (unlikely(!memo_advance(memo, &walker, at, top, UINT64_MAX, MEMO_FIRST_STEPS)))
        goto ended;
    long goal = memo_find_goal(memo, top);
    for (uint64_t lowest = at->sp;;) {
        /* A slot that is no longer in use may well hold its old address. */
        while (goal < memo->capacity && memo_sp(memo, goal, top) < lowest)
            goal++;
        uint64_t goal_sp = goal < memo->capacity ? memo_sp(memo, goal, top) : UINT64_MAX;
        if (unlikely(
                !memo_advance(memo, &walker, at, top, goal_sp, MIN(goal - MEMO_GAP - 1, wanted))))
            goto ended;
        lowest = at->sp;
        /* The first steps were taken without a look at the room. */
        if (likely(at->sp == goal_sp && walker.walked < goal - MEMO_GAP)) {
            if (HOST_IS_LINKED && unlikely(at->pc != memo->pcs[goal]))
                lowest++;
            else if (likely(kept = memo_check_links(memo, at, top, &lowest)))
                break;
        } else if (at->sp <= goal_sp) {
            /* With no room left the remembered frames go first, and then the run ends. */
            if (goal == memo->capacity || walker.walked >= wanted) {
                memo->overflowed |= walker.walked < wanted;
                memo->outermost = walker.walked < wanted ? MEMO_ANCHOR : MEMO_CUT;
                goto anchored;
            }
            goal = memo->capacity;
        }
    }
    if (HOST_IS_LINKED)
        memo->slots[goal] = (int32_t)(walker.slot - top);
    if (memo->anchor_fp_at < (long)(at->sp - top))
        memo->anchor_fp_at = memo_place(at->fp_at, top);
    goto joined;

ended:
    if ((walker.rule & ~RULE_CALLED) == RULE_SIGNAL) {
        if (walker.walked + 2 > memo->head)
            memo->head = memo->capacity;
        return (struct memo_run){walker.walked + 1, walker.walked + 1, 0};
    }
    memo->outermost = (walker.rule & ~RULE_CALLED) == RULE_ROOT ? MEMO_ROOT : MEMO_ANCHOR;
anchored:
    walker.walked++;
    goal = memo->capacity;
    kept = memo->links + goal;
    memo->anchor_fp_at = memo_place(at->fp_at, top);
joined:
    while (walker.fresh != memo->links)
        *--kept = *--walker.fresh;
    kept[-1] = (struct memo_link){INT32_MIN, INT32_MIN};
    return (struct memo_run){walker.walked, walker.walked + memo->capacity - goal, goal};
}

/* Moves the walked frames up to the goal, and copies them to `out` too unless that is null. Word by
 * word, since they were just stored so, and a wider load would have to wait for the stores. */
static ALWAYS_INLINE void memo_commit(struct memo *memo, struct memo_run run, uint64_t *out)
{
    const volatile uint64_t *walked_pcs = memo->pcs;
    long head = run.goal - run.walked;
    memo->repeats =
        (head == memo->head) & (run.walked == MEMO_FIRST_STEPS) & (memo->outermost == MEMO_ROOT);
    uint64_t *pcs = memo->pcs + head;
    int32_t *slots = memo->slots + head;
    for (long i = run.walked; i--;) {
        uint64_t pc = pcs[i] = walked_pcs[i];
        slots[i] = memo->slots[i];
        if (HOST_IS_LINKED)
            memo_sps(memo)[head + i] = memo_sps(memo)[i];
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
    long room = at->limit - at->next, wanted = skip + room + MEMO_SPARE;
    if (memo->repeats && !skip && memo_repeat(memo, at, top)) {
        *done = (struct memo_run){0, memo->capacity - memo->head, memo->head};
        return UNSPOOL_END_ROOT;
    }
    struct memo_run run = *done = memo_walk(memo, at, top, wanted);
    long stored = MIN(run.count, skip + room);
    if (likely(!skip && stored >= ROUND && run.walked <= stored && run.goal)) {
        /* From the outside in, by whole rounds; the walked frames then replace any overrun. */
        const uint64_t *pcs = memo->pcs + memo->capacity - run.count;
        for (long end = stored; end > run.walked; end -= ROUND) {
            long start = MAX(end - ROUND, 0);
            memcpy(at->next + start, pcs + start, ROUND * sizeof *pcs);
        }
        memo_commit(memo, run, at->next);
        at->next += stored;
    } else {
        if (run.goal)
            memo_commit(memo, run, NULL);
        const volatile uint64_t *pcs = memo->pcs + (run.goal ? memo->head : 0);
        for (long i = skip; i < stored; i++)
            *at->next++ = pcs[i];
    }
    if (unlikely(run.count > stored)) {
        /* Confirming the frames that are not wanted would cost more than starting afresh. */
        if (run.count > 2 * wanted)
            memo->head = memo->capacity;
        return UNSPOOL_END_FULL;
    }
    if (unlikely(!run.goal))
        return END_NONE;
    if (likely(memo->outermost == MEMO_ROOT))
        return UNSPOOL_END_ROOT;
    at->pc = memo->pcs[memo->capacity - 1];
    at->sp = memo_sp(memo, memo->capacity - 1, top);
    if (memo->anchor_fp_at != MEMO_ELSEWHERE)
        at->fp_at = top + memo->anchor_fp_at;
    if (memo->outermost == MEMO_CUT)
        memo->head = memo->capacity;
    return END_NONE;
}
