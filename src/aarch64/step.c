/* The steps through frames that only aarch64 has. */
#include "aarch64/context.h"
#include "walk/move.h"

static enum unspool_end leave_signal(struct walk *walk, shape_t shape)
{
    uint64_t context = walk->sp + arch_aarch64.signal_context, fault = 0;
    enum unspool_end end = walk_read(walk, context + CONTEXT_FAULT, &fault);
    if (!end)
        end = move_to_interrupted(walk, context + context_offset(A64_PC),
                                  context + context_offset(A64_SP), shape);
    if (end)
        return end;
    walk->is_unfetched = context_is_unfetched(&fault, walk->pc);
    for (unsigned reg = 0; reg < REGISTERS_MAX; reg++)
        if (reg != A64_VG)
            walk->homes[reg] = context + context_offset(reg);
    return END_NONE;
}

enum unspool_end usp_aarch64_step_special(struct walk *walk, shape_t shape)
{
    switch (shape_kind(shape)) {
    case SHAPE_LEAF:
        return usp_walk_leave_leaf(walk, shape, walk->sp + shape_offset(shape));
    case SHAPE_SIGNAL:
        return leave_signal(walk, shape);
    default:
        return usp_aarch64_step_unsure(walk);
    }
}
