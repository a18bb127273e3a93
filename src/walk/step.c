#include "walk/walk.h"

#include "walk/move.h"
#include "x86_64/context.h"
#include "x86_64/guess/guess.h"

void usp_walk_start(struct walk *walk, const struct walk_ops *ops, uint64_t pc, uint64_t sp,
                    bool is_exact)
{
    walk->pc = pc;
    walk->sp = walk->climb_start = sp;
    walk->flags = is_exact ? UNSPOOL_FRAME_EXACT : 0;
    walk->is_unfetched = false;
    walk->descents = 0;
    walk->window = (struct stack_window){0};
    walk->ops = ops;
    walk->space = walk->arg = NULL;
    memset(walk->confirmed, 0, sizeof walk->confirmed);
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        walk->homes[reg] = HOME_ORIGIN + reg;
}

enum unspool_end usp_walk_reg(struct walk *walk, unsigned reg, uint64_t *value)
{
    if (reg >= UNSPOOL_REG_COUNT)
        return UNSPOOL_END_NO_REGISTER;
    if (reg != UNSPOOL_RIP && reg != UNSPOOL_RSP)
        return walk_fetch(walk, walk->homes[reg], &walk->values[reg], value);
    *value = reg == UNSPOOL_RIP ? walk->pc : walk->sp;
    return END_NONE;
}

/* A guess is believed only if it leads to a place that a call could return to. */
static bool is_plausible_caller(struct walk *walk, uint64_t pc)
{
    if (!pc)
        return false;
    shape_t shape = walk->ops->shape(walk, pc, false);
    if (shape_kind(shape) == SHAPE_END && shape_offset(shape) == UNSPOOL_END_BAD_ADDRESS)
        return false;
    bool is_planted = shape_kind(shape) == SHAPE_SIGNAL || shape_is_root(shape);
    return is_planted || shape & SHAPE_GUESSED || usp_guess_follows_call(walk, pc);
}

/* Leaves a frame whose return address is at `slot`, and whose saves lie below `anchor`. */
static enum unspool_end leave(struct walk *walk, shape_t shape, uint64_t slot, uint64_t anchor)
{
    bool is_guessed = shape & SHAPE_GUESSED;
    if (is_guessed && slot < walk->sp)
        return UNSPOOL_END_NO_INFO;
    uint64_t pc;
    enum unspool_end end = walk_read(walk, slot, &pc);
    /* A wild rbp in unknown code says nothing about the stack, or about the size of its copy. */
    if (end && is_guessed && shape_kind(shape) == SHAPE_FP &&
        (end != UNSPOOL_END_SNAPSHOT || slot - walk->sp > 1 << 24))
        return UNSPOOL_END_NO_INFO;
    if (end)
        return end;
    if (is_guessed && !is_plausible_caller(walk, pc))
        return UNSPOOL_END_NO_INFO;

    for (unsigned field = 0; walk->flags & UNSPOOL_FRAME_EXACT && field < SAVE_COUNT; field++) {
        unsigned depth = shape_depth(shape, field);
        if (depth && move_is_popped(walk, anchor - 8 * depth))
            shape ^= shape_saving(field, depth);
    }
    end = move_to(walk, pc, slot + 8, is_guessed ? UNSPOOL_FRAME_GUESSED : 0);
    if (end)
        return end;
    move_saves(walk, shape, anchor);
    walk->homes[UNSPOOL_RIP] = slot;
    walk->homes[UNSPOOL_RSP] = HOME_VALUE;
    return END_NONE;
}

static enum unspool_end leave_based(struct walk *walk, shape_t shape)
{
    uint64_t base = walk->sp;
    enum unspool_end end =
        shape_kind(shape) == SHAPE_FP ? usp_walk_reg(walk, UNSPOOL_RBP, &base) : END_NONE;
    uint64_t slot = base + shape_offset(shape);
    return end ? end : leave(walk, shape, slot, slot);
}

static enum unspool_end leave_realigned(struct walk *walk, shape_t shape)
{
    uint64_t rbp = 0, cfa = 0;
    enum unspool_end end = usp_walk_reg(walk, UNSPOOL_RBP, &rbp);
    if (!end)
        end = walk_read(walk, rbp - shape_offset(shape), &cfa);
    if (!end)
        end = leave(walk, shape, cfa - 8, rbp);
    if (!end)
        walk->homes[UNSPOOL_RBP] = rbp;
    return end;
}

static enum unspool_end leave_indirect(struct walk *walk, shape_t shape)
{
    uint64_t stored = 0;
    enum unspool_end end = walk_read(walk, walk->sp + (uint16_t)shape_offset(shape), &stored);
    uint64_t slot = stored + (shape_offset(shape) >> 16) - 8;
    return end ? end : leave(walk, shape, slot, slot);
}

static enum unspool_end leave_signal(struct walk *walk, shape_t shape)
{
    uint64_t context = walk->sp, pc = 0, sp = 0;
    enum unspool_end end = walk_read(walk, context + context_offset(UNSPOOL_RSP), &sp);
    if (!end)
        end = walk_read(walk, context + context_offset(UNSPOOL_RIP), &pc);
    uint64_t fault[FAULT_WORDS] = {0};
    for (unsigned i = 0; !end && i < FAULT_WORDS; i++)
        end = walk_read(walk, context + CONTEXT_FAULT + 8 * i, &fault[i]);
    if (!end)
        end = move_to(walk, pc, sp,
                      UNSPOOL_FRAME_EXACT | (shape & SHAPE_GUESSED ? UNSPOOL_FRAME_GUESSED : 0));
    if (end)
        return end;
    walk->is_unfetched = context_is_unfetched(fault, pc);
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        walk->homes[reg] = context + context_offset(reg);
    return END_NONE;
}

enum unspool_end usp_walk_step_shape(struct walk *walk, shape_t shape)
{
    /* A call into data: whatever its bytes read as, none of them has run. */
    if (unlikely(shape & SHAPE_GUESSED) && walk->is_unfetched &&
        !leave_based(walk, shape_make(SHAPE_SP, 0) | SHAPE_GUESSED))
        return END_NONE;
    switch (shape_kind(shape)) {
    case SHAPE_SP:
    case SHAPE_FP:
        if (shape_is_plain(shape) && !(walk->flags & UNSPOOL_FRAME_EXACT) &&
            move_plainly(walk, shape))
            return END_NONE;
        return leave_based(walk, shape);
    case SHAPE_REALIGNED:
        return leave_realigned(walk, shape);
    case SHAPE_INDIRECT:
        return leave_indirect(walk, shape);
    case SHAPE_SIGNAL:
        return leave_signal(walk, shape);
    case SHAPE_GENERAL:
        return usp_walk_interpret(walk);
    case SHAPE_UNSURE:
        if (!leave_based(walk, shape_make(SHAPE_SP, 0) | SHAPE_GUESSED))
            return END_NONE;
        return leave_based(walk, shape_frame_pointer() | SHAPE_GUESSED);
    default:
        return (enum unspool_end)shape_offset(shape);
    }
}

enum unspool_end usp_walk_step(struct walk *walk)
{
    return usp_walk_step_shape(walk,
                               walk->ops->shape(walk, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT));
}
