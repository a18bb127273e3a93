/* Second opinions, for a step that has failed or is about to. Sound frames never pay for them. */
#include "walk/walk.h"

/* Reads the word that an sp- or fp-based shape takes for the return address. */
static bool peek_caller(struct walk *walk, shape_t shape, uint64_t *caller)
{
    uint64_t base = walk->sp;
    if (shape_kind(shape) > SHAPE_FP ||
        (shape_kind(shape) == SHAPE_FP && usp_walk_reg(walk, walk->arch->fp, &base)) ||
        walk_read(walk, base + shape_slot(shape, walk->arch->is_linked), caller))
        return false;
    *caller &= walk->code_mask;
    return true;
}

bool usp_walk_is_misled(struct walk *walk, shape_t shape)
{
    uint64_t caller;
    return !(shape & SHAPE_GUESSED) && peek_caller(walk, shape, &caller) && caller &&
           shape_is_bad_address(walk->ops->shape(walk, caller, false));
}

/* Not inlined, so that the FDE is off the stack before the instructions are read. */
NOINLINE bool usp_walk_function(struct walk *walk, uint64_t address, struct extent *function)
{
    struct code_info info;
    info.hold = (struct fde_hold){0};
    bool is_found = !walk->ops->describe(walk, address, &info);
    if (is_found)
        *function = code_extent(&info);
    return fde_release(info.hold) && is_found;
}

static void judge(struct walk *walk, enum verdict verdict)
{
    walk->judged = walk->pc;
    walk->verdict = walk->flags & UNSPOOL_FRAME_EXACT ? VERDICT_NONE : verdict;
}

enum unspool_end usp_walk_mend(struct walk *walk, shape_t shape)
{
    struct extent function;
    uint64_t caller;
    if (shape & SHAPE_GUESSED || !usp_walk_function(walk, walk_site(walk), &function))
        return UNSPOOL_END_NO_INFO;
    /* Many runtimes give a fiber's first function a null return address. In a function that could
     * return, a null is damage. */
    bool is_null = peek_caller(walk, shape, &caller) && !caller;
    if (is_null && walk->arch->never_returns(walk, function, walk->pc, shape)) {
        judge(walk, VERDICT_NULL_IS_ROOT);
        return UNSPOOL_END_ROOT;
    }

    shape_t read = walk->arch->reread(walk, function, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT);
    if (shapes_agree(read, shape) || read == shape_end(UNSPOOL_END_NO_INFO)) {
        judge(walk, is_null ? VERDICT_NULL_IS_DAMAGE : VERDICT_SOUND);
        return UNSPOOL_END_NO_INFO;
    }
    enum unspool_end end = usp_walk_obey(walk, read);
    bool is_telling = end == END_NONE || end == UNSPOOL_END_ROOT || end == UNSPOOL_END_SNAPSHOT ||
                      end == UNSPOOL_END_NO_REGISTER;
    return is_telling ? end : UNSPOOL_END_NO_INFO;
}

bool usp_walk_step_past(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    uint64_t pc = walk->pc, sp = walk->sp, homes[SAVE_COUNT];
    /* On a linked machine the step has lost its register. */
    if (arch->is_linked || !walk->callee || walk->flags || walk->homes[arch->pc] != sp - 8)
        return false;
    shape_t shape = walk->ops->shape(walk, walk->callee, false);
    if (shape_kind(shape) != SHAPE_SP)
        return false;

    walk->pc = walk->callee;
    walk->sp -= shape_offset(shape) + 8ULL;
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        homes[field] = walk->homes[arch->saved[field]];
        if (shape_depth(shape, field))
            walk->homes[arch->saved[field]] = HOME_LOST;
    }
    if (!usp_walk_mend(walk, shape))
        return true;
    walk->pc = pc;
    walk->sp = sp;
    for (unsigned field = 0; field < SAVE_COUNT; field++)
        walk->homes[arch->saved[field]] = homes[field];
    return false;
}

enum unspool_end usp_walk_recover(struct walk *walk, shape_t shape, enum unspool_end end)
{
    enum unspool_end other = UNSPOOL_END_NO_INFO;
    if (shape & SHAPE_GUESSED && shape_kind(shape) <= SHAPE_FP && end == UNSPOOL_END_NO_INFO)
        other = walk->arch->step_anyhow(walk);
    else if (end == UNSPOOL_END_BAD_ADDRESS || end == UNSPOOL_END_UNREADABLE)
        other = usp_walk_mend(walk, shape);
    return other == UNSPOOL_END_NO_INFO ? end : other;
}
