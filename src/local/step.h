/* One step of a cursor on this process. Most clients ask only for the pc, so the usual step notes
 * where its frame saves registers, and their homes are worked out when they are wanted. Safe
 * anywhere. */
#pragma once
#include "local/host.h"
#include "local/shapes.h"
#include "walk/move.h"

enum { DEFERRED_MAX = 28 };

/* The steps that the walk's homes do not show yet, but for fp's. Only `count` needs zeroing. */
struct deferred {
    uint8_t count;
    uint16_t saves[DEFERRED_MAX]; /* a shape's, from the field after fp's */
    uint64_t slots[DEFERRED_MAX];
};

void usp_deferred_apply(struct walk *walk, struct deferred *deferred);

/* Makes the walk fit for any other use. */
static inline void deferred_settle(struct walk *walk, struct deferred *deferred)
{
    if (deferred->count)
        usp_deferred_apply(walk, deferred);
}

/* As move_plainly. */
static ALWAYS_INLINE bool deferred_move(struct walk *walk, struct deferred *deferred, shape_t shape)
{
    if (HOST_IS_LINKED)
        return move_plainly(walk, shape, HOST, true);
    uint64_t slot = walk->sp + shape_offset(shape), fp_home = walk->homes[HOST->fp];
    if (shape_kind(shape) == SHAPE_FP) {
        if (!window_holds(&walk->window, fp_home))
            return false;
        slot = peek(fp_home) + 8;
    }
    unsigned count = deferred->count;
    if (unlikely(slot < walk->sp || !window_holds(&walk->window, slot) || count >= DEFERRED_MAX))
        return false;
    uint64_t pc = peek(slot), depth = shape_depth(shape, SAVE_FP);
    if (unlikely(!pc))
        return false;
    deferred->saves[count] = (uint16_t)(shape >> (SHAPE_SAVES_SHIFT + 3));
    deferred->slots[count] = slot;
    deferred->count = count + 1;
    walk->homes[HOST->fp] = choose(depth, slot - 8 * depth, fp_home);
    walk->callee = walk->pc;
    /* Or the two would be stored as one vector, for which the next step would wait longer. */
    walk->pc = pc;
    hide(walk)->sp = slot + 8;
    walk->flags = 0;
    return true;
}

/* Takes the step if it is the usual one, and its shape is in the first place that it could be. */
static ALWAYS_INLINE bool local_step_quickly(struct walk *walk, struct deferred *deferred)
{
    shape_t shape;
    return likely(!(walk->flags & UNSPOOL_FRAME_EXACT) && cache_admits(walk->pc) &&
                  wordmap_find_at_once(&usp_local_cache, walk->pc, &shape) &&
                  shape >> SHAPE_KIND_SHIFT <= SHAPE_FP) &&
           deferred_move(walk, deferred, shape);
}

/* As usp_walk_step. */
enum unspool_end usp_local_step(struct walk *walk, struct deferred *deferred);
