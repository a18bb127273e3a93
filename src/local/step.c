#include "local/step.h"

#include "common/checkers.h"

/* From the last step back, as only a register's outermost save counts. */
void usp_deferred_apply(struct walk *walk, struct deferred *deferred)
{
    unsigned count = MIN(deferred->count, DEFERRED_MAX), pending = (1 << 3 * (SAVE_COUNT - 1)) - 1;
    walk->homes[HOST->pc] = deferred->slots[count - 1];
    walk->homes[HOST->sp] = HOME_VALUE;
    while (count-- && pending) {
        for (unsigned saves; (saves = deferred->saves[count] & pending);) {
            unsigned field = __builtin_ctz(saves) / 3;
            walk->homes[HOST->saved[1 + field]] =
                deferred->slots[count] - 8UL * (saves >> 3 * field & 7);
            pending &= ~(7U << 3 * field);
        }
    }
    deferred->count = 0;
}

enum unspool_end usp_local_step(struct walk *walk, struct deferred *deferred)
{
    shape_t shape;
    if (deferred->count >= DEFERRED_MAX)
        usp_deferred_apply(walk, deferred);
    if (!(walk->flags & UNSPOOL_FRAME_EXACT) && cache_admits(walk->pc) &&
        usp_wordmap_find(&usp_local_cache, walk->pc, &shape) && shape_is_plain(shape) &&
        shapes_is_confirmed(walk->confirmed, shape) && deferred_move(walk, deferred, shape))
        return END_NONE;
    deferred_settle(walk, deferred);
    MUTE_SANITIZERS();
    return usp_walk_step(walk);
}
