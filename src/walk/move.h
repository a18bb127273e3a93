/* Moving a walk to the caller's frame: what the shapes and the interpreter have in common. */
#pragma once
#include "walk/walk.h"

/* Every endless walk must keep going down; a real one does so at most once for each change of
 * stack. A frame that leaves sp as it is counts for many. */
enum { DESCENTS_MAX = 4096, EMPTY_FRAME_DESCENTS = 64 };

/* Whether a descent to `sp` lands among the frames that were walked, or else on a small stack that
 * the climb passed over. */
static inline bool move_lands_close(const struct walk *walk, uint64_t sp)
{
    enum { CLOSE_BYTES = 4096 };
    return sp > walk->climb_start && sp < walk->sp && walk->sp - sp < CLOSE_BYTES;
}

/* The usual empty frame on a linked machine. It is one for each signal, so it makes no cycle. */
static inline bool move_leaves_leaf(const struct walk *walk, uint64_t sp, uint8_t flags)
{
    return walk->arch->is_linked && sp == walk->sp && walk->flags & ~flags & UNSPOOL_FRAME_EXACT;
}

/* Accepts the caller's frame, or says why it cannot be one. The homes are left to the caller. */
static inline enum unspool_end move_to(struct walk *walk, uint64_t pc, uint64_t sp, uint8_t flags)
{
    if (unlikely(!pc) && !(flags & UNSPOOL_FRAME_EXACT))
        return UNSPOOL_END_BAD_ADDRESS;
    if (unlikely(sp <= walk->sp) && !move_leaves_leaf(walk, sp, flags)) {
        /* A frame is empty if it keeps its return address in a register. */
        bool is_empty_frame = sp == walk->sp && pc != walk->pc;
        bool goes_back = sp == walk->sp || sp == walk->climb_start || sp == walk->checkpoint;
        if ((goes_back && !is_empty_frame) || walk->descents >= DESCENTS_MAX)
            return UNSPOOL_END_LOOP;
        /* Brent's method: it moves when the count has doubled, so it stays for a lap of any size.
         */
        unsigned descents = walk->descents + (is_empty_frame ? EMPTY_FRAME_DESCENTS : 1);
        if ((descents ^ walk->descents) > walk->descents)
            walk->checkpoint = sp;
        walk->descents = descents;
        if (!is_empty_frame)
            walk->climb_start = sp;
    }
    walk->callee = walk->pc;
    walk->pc = pc;
    walk->sp = sp;
    walk->flags = flags;
    walk->is_unfetched = false;
    return END_NONE;
}

/* The same for the frame that a signal interrupted, whose pc and sp are at those addresses. */
static inline enum unspool_end move_to_interrupted(struct walk *walk, uint64_t pc_at,
                                                   uint64_t sp_at, shape_t shape)
{
    uint64_t pc = 0, sp = 0;
    enum unspool_end end = walk_read(walk, sp_at, &sp);
    if (end || (end = walk_read(walk, pc_at, &pc)))
        return end;
    /* No stack is so small that a signal's frame fits just above another's frames. */
    if (move_lands_close(walk, sp))
        return UNSPOOL_END_LOOP;
    return move_to(walk, pc, sp,
                   UNSPOOL_FRAME_EXACT | (shape & SHAPE_GUESSED ? UNSPOOL_FRAME_GUESSED : 0));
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

/* On a linked machine: for each register that the frame saves, stores in `regs` where it lies, or
 * if `loads`, the value there. The frame's return address is at `slot`, and its caller's sp is
 * `top`. */
static ALWAYS_INLINE void move_find_saves(uint64_t *regs, shape_t shape, uint64_t slot,
                                          uint64_t top, const struct arch *arch, const bool loads)
{
    uint64_t depth = shape_depth(shape, SAVE_FP);
    for (unsigned saves = shape_linked_saves(shape); saves; saves &= saves - 1) {
        unsigned field = 1 + __builtin_ctz(saves);
        uint64_t home = shape &SHAPE_DOWNWARD ? top -= 8 : slot + 8UL * field;
        regs[arch->saved[field]] = loads ? peek(home) : home;
    }
    if (depth)
        regs[arch->fp] = loads ? peek(slot - 8 * depth) : slot - 8 * depth;
}

/* As move_saves on a linked machine, after the move. */
static ALWAYS_INLINE void move_linked_saves(struct walk *walk, shape_t shape, uint64_t slot,
                                            const struct arch *arch)
{
    move_find_saves(walk->homes, shape, slot, walk->sp, arch, false);
    walk->homes[arch->link] = slot;
}

/* The usual step, from a return address by a plain shape, where nothing can go wrong. Returns false
 * and changes nothing if this step is not one of those. */
static ALWAYS_INLINE bool move_plainly(struct walk *walk, shape_t shape, const struct arch *arch,
                                       const bool is_linked)
{
    uint64_t slot = walk->sp + shape_slot(shape, is_linked);
    if (unlikely(shape_is_partial(shape, is_linked)))
        return false;
    if (shape_kind(shape) == SHAPE_FP) {
        uint64_t home = walk->homes[arch->fp];
        if (!window_holds(&walk->window, home))
            return false;
        slot = peek(home + walk->window.delta) + 8;
    }
    if (unlikely(slot < walk->sp || !window_holds(&walk->window, slot)))
        return false;
    uint64_t pc = peek(slot + walk->window.delta) & (is_linked ? walk->code_mask : UINT64_MAX);
    if (unlikely(!pc))
        return false;
    if (!is_linked)
        move_saves(walk, shape, slot, arch);
    walk->homes[arch->pc] = slot;
    walk->homes[arch->sp] = HOME_VALUE;
    walk->callee = walk->pc;
    walk->pc = pc;
    walk->sp = slot + 8 + shape_gap(shape, is_linked);
    walk->flags = 0;
    if (is_linked)
        move_linked_saves(walk, shape, slot, arch);
    return true;
}
