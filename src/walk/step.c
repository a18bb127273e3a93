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
    walk->judged = walk->verdict = VERDICT_NONE;
    walk->window = (struct stack_window){0};
    walk->arch = arch;
    walk->ops = ops;
    walk->space = walk->arg = NULL;
    memset(walk->confirmed, 0, sizeof walk->confirmed);
    walk->code_mask = arch->is_linked ? host_code_mask() : UINT64_MAX;
    for (unsigned reg = 0; reg < COLUMNS_FEW; reg++)
        walk->homes[reg] = HOME_ORIGIN + reg;
    for (unsigned reg = COLUMNS_FEW; arch->register_count > COLUMNS_FEW && reg < REGISTERS_MAX;
         reg++)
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
    return is_planted || shape & SHAPE_GUESSED || usp_walk_follows_call(walk, pc);
}

/* Whether the frames from the caller's on climb back to this one. A cycle is so ended before any
 * frame is repeated. */
static NOINLINE bool comes_back(struct walk *walk, shape_t shape, uint64_t pc, uint64_t slot,
                                uint64_t anchor)
{
    bool is_linked = walk->arch->is_linked;
    uint64_t fp = 0, sp;
    usp_walk_reg(walk, walk->arch->fp, &fp);
    while ((sp = slot + 8 + shape_gap(shape, is_linked)) < walk->sp) {
        uint64_t depth = shape_depth(shape, SAVE_FP);
        if (!pc || (depth && walk_read(walk, anchor - 8 * depth, &fp)))
            return false;
        shape = walk->ops->shape(walk, pc, false);
        slot = anchor = (shape_kind(shape) == SHAPE_FP ? fp : sp) + shape_slot(shape, is_linked);
        if (shape_kind(shape) > SHAPE_FP || slot < sp || walk_read(walk, slot, &pc))
            return false;
        pc &= walk->code_mask;
    }
    return sp == walk->sp && pc == walk->pc;
}

uint64_t usp_walk_sp_by_record(struct walk *walk, uint64_t pc, uint64_t fp, uint64_t lowest)
{
    shape_t shape = pc ? walk->ops->shape(walk, pc, false) : 0;
    uint64_t sp = fp + 8 - shape_slot(shape, true);
    bool has_record = shape_kind(shape) == SHAPE_SP && shape_depth(shape, SAVE_FP) == 1;
    return has_record && sp - lowest < LINKED_GAP_LIMIT && sp % 16 == 0 ? sp : lowest;
}

/* Only a guess leaves a frame without knowing all its saves. */
static void lose_saves(struct walk *walk)
{
    for (unsigned field = SAVE_FP + 1; field < walk->arch->saved_count; field++)
        walk->homes[walk->arch->saved[field]] = HOME_LOST;
}

static NOINLINE enum unspool_end arrive_linked(struct walk *walk, shape_t shape, uint64_t pc,
                                               uint64_t slot)
{
    uint64_t sp = slot + 8 + shape_gap(shape, true), fp;
    if (shape_lacks_size(shape, true) && !walk_read(walk, slot - 8, &fp))
        sp = usp_walk_sp_by_record(walk, pc, fp, sp);
    enum unspool_end end = move_to(walk, pc, sp, shape & SHAPE_GUESSED ? UNSPOOL_FRAME_GUESSED : 0);
    if (end)
        return end;
    if (shape & SHAPE_PARTIAL)
        lose_saves(walk);
    move_linked_saves(walk, shape, slot, walk->arch);
    walk->homes[walk->arch->pc] = slot;
    walk->homes[walk->arch->sp] = HOME_VALUE;
    return END_NONE;
}

enum unspool_end usp_walk_leave(struct walk *walk, shape_t shape, uint64_t slot, uint64_t anchor)
{
    bool is_guessed = shape & SHAPE_GUESSED, is_linked = walk->arch->is_linked;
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
    pc &= walk->code_mask;
    if (is_guessed && !usp_walk_is_plausible_caller(walk, pc))
        return UNSPOOL_END_NO_INFO;
    if (unlikely(move_lands_close(walk, slot + 8 + shape_gap(shape, is_linked))) &&
        comes_back(walk, shape, pc, slot, anchor))
        return UNSPOOL_END_LOOP;
    if (is_linked)
        return arrive_linked(walk, shape, pc, slot);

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

enum unspool_end usp_walk_leave_leaf(struct walk *walk, shape_t shape, uint64_t sp)
{
    const struct arch *arch = walk->arch;
    bool is_guessed = shape & SHAPE_GUESSED;
    uint64_t pc = 0;
    enum unspool_end end = usp_walk_reg(walk, arch->link, &pc);
    pc &= walk->code_mask;
    if (!end && is_guessed && !usp_walk_is_plausible_caller(walk, pc))
        end = UNSPOOL_END_NO_INFO;
    if (end || (end = move_to(walk, pc, sp, is_guessed ? UNSPOOL_FRAME_GUESSED : 0)))
        return end;
    if (shape & SHAPE_PARTIAL)
        lose_saves(walk);
    walk->homes[arch->pc] = walk->homes[arch->link];
    walk->homes[arch->sp] = HOME_VALUE;
    return END_NONE;
}

enum unspool_end usp_walk_leave_based(struct walk *walk, shape_t shape)
{
    bool is_linked = walk->arch->is_linked;
    if (shape_is_leaf(shape, is_linked))
        return usp_walk_leave_leaf(walk, shape, walk->sp + shape_offset(shape));
    uint64_t base = walk->sp;
    enum unspool_end end =
        shape_kind(shape) == SHAPE_FP ? usp_walk_reg(walk, walk->arch->fp, &base) : END_NONE;
    uint64_t slot = base + shape_slot(shape, is_linked);
    return end ? end : usp_walk_leave(walk, shape, slot, slot);
}

enum unspool_end usp_walk_obey(struct walk *walk, shape_t shape)
{
    /* A call into data: whatever its bytes read as, none of them has run. */
    if (unlikely(shape & SHAPE_GUESSED) && walk->is_unfetched &&
        !usp_walk_leave_based(walk, walk->arch->leaf | SHAPE_GUESSED))
        return END_NONE;
    if (shape_is_partial(shape, walk->arch->is_linked) && !(shape & SHAPE_GUESSED))
        return usp_walk_interpret(walk);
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
    if (shape_is_plain(shape) &&
        (walk->arch->is_linked ? move_plainly(walk, shape, walk->arch, true)
                               : move_plainly(walk, shape, walk->arch, false)))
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
