/* Moving a walk to the caller's frame: what the shapes and the interpreter have in common. */
#pragma once
#include "walk/walk.h"

/* Every endless walk must keep going down; a real one does so once for each change of stack. */
enum { DESCENTS_MAX = 64, STACK_BYTES_MIN = 4096 };

/* Whether a descent to `sp` goes back over frames that were walked. A climb may have passed over
 * other stacks on its way, so a long descent is a cycle only when it lands where the last did. */
static inline bool move_goes_back(const struct walk *walk, uint64_t sp)
{
    return sp == walk->climb_start || (sp > walk->climb_start && walk->sp - sp < STACK_BYTES_MIN);
}

/* Accepts the caller's frame, or says why it cannot be one. The homes are left to the caller. */
static inline enum unspool_end move_to(struct walk *walk, uint64_t pc, uint64_t sp, uint8_t flags)
{
    if (unlikely(!pc) && !(flags & UNSPOOL_FRAME_EXACT))
        return UNSPOOL_END_BAD_ADDRESS;
    if (unlikely(sp <= walk->sp)) {
        /* A frame is empty if it keeps its return address in a register. */
        bool is_empty_frame = sp == walk->sp && pc != walk->pc;
        if ((move_goes_back(walk, sp) && !is_empty_frame) || walk->descents == DESCENTS_MAX)
            return UNSPOOL_END_LOOP;
        walk->descents++;
        if (!is_empty_frame)
            walk->climb_start = sp;
    }
    walk->pc = pc;
    walk->sp = sp;
    walk->flags = flags;
    walk->is_unfetched = false;
    return END_NONE;
}

/* In an epilogue the CFI still names the slots that were just popped. They lie under sp, where a
 * stack copy has nothing; the register itself then holds the value. */
static inline bool move_is_popped(struct walk *walk, uint64_t home)
{
    uint64_t unused;
    return home < walk->sp && walk_read(walk, home, &unused);
}

/* Records the registers that the shape saves below `anchor`. */
static ALWAYS_INLINE void move_saves(struct walk *walk, shape_t shape, uint64_t anchor,
                                     const struct arch *arch)
{
#pragma GCC unroll 6
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        uint64_t *home = &walk->homes[arch->saved[field]];
        uint64_t depth = shape_depth(shape, field);
        *home = choose(depth, anchor - 8 * depth, *home);
    }
}

/* The usual step, from a return address by a plain shape, where nothing can go wrong. Returns false
 * and changes nothing if this step is not one of those. */
static ALWAYS_INLINE bool move_plainly(struct walk *walk, shape_t shape, const struct arch *arch)
{
    uint64_t slot = walk->sp + shape_offset(shape);
    if (shape_kind(shape) == SHAPE_FP) {
        uint64_t home = walk->homes[arch->fp];
        if (!window_holds(&walk->window, home))
            return false;
        slot = peek(home + walk->window.delta) + 8;
    }
    if (unlikely(slot < walk->sp || !window_holds(&walk->window, slot)))
        return false;
    uint64_t pc = peek(slot + walk->window.delta);
    if (unlikely(!pc))
        return false;
    move_saves(walk, shape, slot, arch);
    walk->homes[arch->pc] = slot;
    walk->homes[arch->sp] = HOME_VALUE;
    walk->pc = pc;
    walk->sp = slot + 8;
    walk->flags = 0;
    return true;
}
