/* The steps through frames that only x86_64 has. */
#include "walk/move.h"
#include "x86_64/arch.h"

static enum unspool_end leave_realigned(struct walk *walk, shape_t shape)
{
    uint64_t rbp = 0, cfa = 0;
    enum unspool_end end = usp_walk_reg(walk, UNSPOOL_RBP, &rbp);
    if (!end)
        end = walk_read(walk, rbp - shape_offset(shape), &cfa);
    if (!end)
        end = usp_walk_leave(walk, shape, cfa - 8, rbp);
    if (!end)
        walk->homes[UNSPOOL_RBP] = rbp;
    return end;
}

static enum unspool_end leave_indirect(struct walk *walk, shape_t shape)
{
    uint64_t stored = 0;
    enum unspool_end end = walk_read(walk, walk->sp + (uint16_t)shape_offset(shape), &stored);
    uint64_t slot = stored + (shape_offset(shape) >> 16) - 8;
    return end ? end : usp_walk_leave(walk, shape, slot, slot);
}

static enum unspool_end leave_signal(struct walk *walk, shape_t shape)
{
    uint64_t context = walk->sp, fault[FAULT_WORDS] = {0};
    enum unspool_end end = END_NONE;
    for (unsigned i = 0; !end && i < FAULT_WORDS; i++)
        end = walk_read(walk, context + CONTEXT_FAULT + 8 * i, &fault[i]);
    if (!end)
        end = move_to_interrupted(walk, context + context_offset(UNSPOOL_RIP),
                                  context + context_offset(UNSPOOL_RSP), shape);
    if (end)
        return end;
    walk->is_unfetched = context_is_unfetched(fault, walk->pc);
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        walk->homes[reg] = context + context_offset(reg);
    return END_NONE;
}

enum unspool_end usp_x86_64_step_special(struct walk *walk, shape_t shape)
{
    switch (shape_kind(shape)) {
    case SHAPE_REALIGNED:
        return leave_realigned(walk, shape);
    case SHAPE_INDIRECT:
        return leave_indirect(walk, shape);
    case SHAPE_SIGNAL:
        return leave_signal(walk, shape);
    default:
        return usp_x86_64_step_unsure(walk, shape);
    }
}
