/* One step of a walk, by a shape. */
#include "walk/move.h"

void usp_walk_start(struct walk *walk, const struct arch *arch, const struct walk_ops *ops,
                    uint64_t pc, uint64_t sp, bool is_exact)
{
    walk->pc = pc;
    walk->sp = walk->climb_start = walk->checkpoint = sp;
    walk->flags = is_exact ? UNSPOOL_FRAME_EXACT : 0;
    walk->is_unfetched = false;
    walk->callee = walk->descents = 0;
    walk->window = (struct stack_window){0};
    walk->arch = arch;
    walk->ops = ops;
    walk->space = walk->arg = NULL;
    memset(walk->confirmed, 0, sizeof walk->confirmed);
    for (unsigned reg = 0; reg < REGISTERS_MAX; reg++)
        walk->homes[reg] = HOME_ORIGIN + reg;
}

enum unspool_end usp_walk_reg(struct walk *walk, unsigned reg, uint64_t *value)
{
    if (reg >= walk->arch->register_count)
        return UNSPOOL_END_NO_REGISTER;
    if (reg != walk->arch->pc && reg != walk->arch->sp)
        return walk_fetch(walk, walk->homes[reg], &walk->values[reg], value);
    *value = reg == walk->arch->pc ? walk->pc : walk->sp;
    return END_NONE;
}

bool usp_walk_is_plausible_caller(struct walk *walk, uint64_t pc)
{
    if (!pc)
        return false;
    shape_t shape = walk->ops->shape(walk, pc, false);
    if (shape_is_bad_address(shape))
        return false;
    bool is_planted = shape_kind(shape) == SHAPE_SIGNAL || shape_is_root(shape);
    return is_planted || shape & SHAPE_GUESSED || walk->arch->follows_call(walk, pc);
}

/* Whether the frames from the caller's on climb back to this one. A cycle is so ended before any
 * frame is repeated. */
static NOINLINE bool comes_back(struct walk *walk, shape_t shape, uint64_t pc, uint64_t slot,
                                uint64_t anchor)
{
    uint64_t fp = 0;
    usp_walk_reg(walk, walk->arch->fp, &fp);
    while (slot + 8 < walk->sp) {
        uint64_t sp = slot + 8, depth = shape_depth(shape, SAVE_FP);
        if (!pc || (depth && walk_read(walk, anchor - 8 * depth, &fp)))
            return false;
        shape = walk->ops->shape(walk, pc, false);
        slot = anchor = (shape_kind(shape) == SHAPE_FP ? fp : sp) + shape_offset(shape);
        if (shape_kind(shape) > SHAPE_FP || slot < sp || walk_read(walk, slot, &pc))
            return false;
    }
    return slot + 8 == walk->sp && pc == walk->pc;
}

enum unspool_end usp_walk_leave(struct walk *walk, shape_t shape, uint64_t slot, uint64_t anchor)
{
    bool is_guessed = shape & SHAPE_GUESSED;
    if (is_guessed && slot < walk->sp)
        return UNSPOOL_END_NO_INFO;
    uint64_t pc;
    enum unspool_end end = walk_read(walk, slot, &pc);
    /* A wild fp in unknown code says nothing about the stack, or about the size of its copy. */
    if (end && is_guessed && shape_kind(shape) == SHAPE_FP &&
        (end != UNSPOOL_END_SNAPSHOT || slot - walk->sp > 1 << 24))
        return UNSPOOL_END_NO_INFO;
    if (end)
        return end;
    if (is_guessed && !usp_walk_is_plausible_caller(walk, pc))
        return UNSPOOL_END_NO_INFO;
    if (unlikely(move_lands_close(walk, slot + 8)) && comes_back(walk, shape, pc, slot, anchor))
        return UNSPOOL_END_LOOP;

    for (unsigned field = 0; walk->flags & UNSPOOL_FRAME_EXACT && field < SAVE_COUNT; field++) {
        unsigned depth = shape_depth(shape, field);
        if (depth && move_is_popped(walk, anchor - 8 * depth))
            shape ^= shape_saving(field, depth);
    }
    end = move_to(walk, pc, slot + 8, is_guessed ? UNSPOOL_FRAME_GUESSED : 0);
    if (end)
        return end;
    move_saves(walk, shape, anchor, walk->arch);
    walk->homes[walk->arch->pc] = slot;
    walk->homes[walk->arch->sp] = HOME_VALUE;
    return END_NONE;
}

enum unspool_end usp_walk_leave_based(struct walk *walk, shape_t shape)
{
    uint64_t base = walk->sp;
    enum unspool_end end =
        shape_kind(shape) == SHAPE_FP ? usp_walk_reg(walk, walk->arch->fp, &base) : END_NONE;
    uint64_t slot = base + shape_offset(shape);
    return end ? end : usp_walk_leave(walk, shape, slot, slot);
}

enum unspool_end usp_walk_obey(struct walk *walk, shape_t shape)
{
    /* A call into data: whatever its bytes read as, none of them has run. */
    if (unlikely(shape & SHAPE_GUESSED) && walk->is_unfetched &&
        !usp_walk_leave_based(walk, walk->arch->leaf | SHAPE_GUESSED))
        return END_NONE;
    switch (shape_kind(shape)) {
    case SHAPE_SP:
    case SHAPE_FP:
        return usp_walk_leave_based(walk, shape);
    case SHAPE_GENERAL:
        return usp_walk_interpret(walk);
    case SHAPE_END:
        return (enum unspool_end)shape_offset(shape);
    default:
        return walk->arch->step_special(walk, shape);
    }
}

static ALWAYS_INLINE enum unspool_end step(struct walk *walk, shape_t shape, bool is_wary)
{
    enum unspool_end end;
    if (is_wary && unlikely(usp_walk_is_misled(walk, shape)) &&
        (end = usp_walk_mend(walk, shape)) != UNSPOOL_END_NO_INFO)
        return end;
    end = usp_walk_obey(walk, shape);
    /* It has had its second opinion. */
    if (is_wary && !end)
        walk->callee = 0;
    return likely(!end) || shape_kind(shape) == SHAPE_END ? end
                                                          : usp_walk_recover(walk, shape, end);
}

NOINLINE enum unspool_end usp_walk_step_warily(struct walk *walk, shape_t shape)
{
    return step(walk, shape, true);
}

enum unspool_end usp_walk_step_shape(struct walk *walk, shape_t shape)
{
    if (walk->flags & UNSPOOL_FRAME_EXACT)
        return usp_walk_step_warily(walk, shape);
    if (shape_is_plain(shape) && move_plainly(walk, shape, walk->arch))
        return END_NONE;
    return step(walk, shape, false);
}

enum unspool_end usp_walk_step(struct walk *walk)
{
    shape_t shape = walk->ops->shape(walk, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT);
    if (unlikely(shape_is_bad_address(shape)) && usp_walk_step_past(walk))
        return END_NONE;
    return usp_walk_step_shape(walk, shape);
}
