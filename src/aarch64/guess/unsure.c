/* The steps for guesses that depend on a frame's values. */
#include "aarch64/frame.h"
#include "aarch64/guess/infer.h"
#include "walk/move.h"

enum unspool_end usp_aarch64_step_anyhow(struct walk *walk)
{
    return usp_walk_leave_based(walk, shape_record() | SHAPE_PARTIAL | SHAPE_GUESSED);
}

/* x30 holds the return address until the function makes a call of its own. From then on it points
 * into the function itself. */
static NOINLINE bool is_from_caller(struct walk *walk, uint64_t link)
{
    enum { FUNCTION_BYTES_MAX = 16 << 10, LEAF_BYTES_MAX = 1024 };
    if (link + FUNCTION_BYTES_MAX - walk->pc >= 2 * FUNCTION_BYTES_MAX)
        return true;
    struct code_window window;
    code_window_open(&window, walk, OTHER_READS);
    struct instruction call = instruction_at(&window, link - 4);
    uint64_t start = link - 4 + call.value;
    if (call.operation != OP_CALL || !call.value || walk->pc - start >= LEAF_BYTES_MAX)
        return false;
    for (uint64_t at = start; at < walk->pc; at += 4)
        if (instruction_at(&window, at).operation == OP_CALL)
            return false;
    return true;
}

/* At an exact address, with no word on whether the function has made a record. */
enum unspool_end usp_aarch64_step_unsure(struct walk *walk)
{
    uint64_t link = 0, fp = 0, recorded = 0;
    enum unspool_end end = usp_walk_reg(walk, A64_LR, &link);
    if (end)
        return end;
    link &= walk->code_mask;
    if (!usp_walk_reg(walk, A64_FP, &fp) && fp >= walk->sp)
        walk_read(walk, fp + 8, &recorded);
    if (link != (recorded & walk->code_mask) && is_from_caller(walk, link) &&
        !usp_walk_leave_leaf(walk, arch_aarch64.leaf | SHAPE_PARTIAL | SHAPE_GUESSED,
                             usp_walk_sp_by_record(walk, link, fp, walk->sp)))
        return END_NONE;
    return usp_aarch64_step_anyhow(walk);
}
