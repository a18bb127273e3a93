/* The steps for guesses that depend on a frame's values. */
#include "walk/move.h"
#include "x86_64/arch.h"
#include "x86_64/guess/infer.h"
#include "x86_64/guess/rehearse.h"

/* Takes the departure out through one more frame, of that shape. */
static enum unspool_end pass_through(struct walk *walk, struct departure *to, shape_t shape)
{
    uint64_t slot = to->sp;
    enum unspool_end end = shape_kind(shape) == SHAPE_FP
                               ? walk_fetch(walk, to->homes[SAVE_FP], &to->values[SAVE_FP], &slot)
                               : END_NONE;
    if (end)
        return end;
    to->pc_home = slot += shape_offset(shape);
    to->sp = slot + 8;
    for (unsigned field = 0; field < SAVE_COUNT; field++)
        if (shape_depth(shape, field))
            to->homes[field] = slot - 8 * shape_depth(shape, field);
    if (slot < 2 * HOME_MEMORY)
        return UNSPOOL_END_NO_INFO;
    end = walk_read(walk, slot, &to->pc);
    if (end == UNSPOOL_END_SNAPSHOT)
        return end;
    return end || !usp_walk_is_plausible_caller(walk, to->pc) ? UNSPOOL_END_NO_INFO : END_NONE;
}

static enum unspool_end arrive(struct walk *walk, const struct departure *to)
{
    enum unspool_end end = move_to(walk, to->pc, to->sp, UNSPOOL_FRAME_GUESSED);
    if (end)
        return end;
    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        walk->homes[arch_x86_64.saved[field]] = to->homes[field];
        walk->values[arch_x86_64.saved[field]] = to->values[field];
    }
    walk->homes[UNSPOOL_RIP] = to->pc_home;
    walk->homes[UNSPOOL_RSP] = HOME_VALUE;
    return END_NONE;
}

/* Not inlined, so that the FDE is off the stack at once. */
static NOINLINE bool is_in_module(struct walk *walk, uint64_t address)
{
    struct code_info info;
    info.hold = (struct fde_hold){0};
    walk->ops->describe(walk, address, &info);
    return fde_release(info.hold) && info.place == CODE_MODULE;
}

static NOINLINE enum unspool_end leave_rehearsed(struct walk *walk, int reads)
{
    struct departure to;
    enum unspool_end end = usp_rehearse(walk, reads, &to);
    if (end)
        return end;
    bool may_return = usp_walk_is_plausible_caller(walk, to.pc);
    if (to.is_plain_return || (may_return && to.sp % 16 == 0))
        return may_return ? arrive(walk, &to) : UNSPOOL_END_NO_INFO;

    /* A function can start right after a call that never returns. After a jump to one, the caller
     * is that function's. */
    shape_t next = walk->ops->shape(walk, to.pc, true);
    if (may_return && !shapes_agree(next, arch_x86_64.leaf))
        return arrive(walk, &to);
    if (shape_kind(next) > SHAPE_FP || (next & SHAPE_GUESSED && !is_in_module(walk, to.pc)))
        return UNSPOOL_END_NO_INFO;
    end = pass_through(walk, &to, next);
    return end ? end : arrive(walk, &to);
}

/* Whether the instruction that ends at `address` calls the walk's function by name. */
static NOINLINE bool calls_here(struct walk *walk, uint64_t address)
{
    enum { CALL_BYTES = 5, FUNCTION_BYTES_MAX = 256 };
    uint8_t code[CALL_BYTES];
    struct instruction call;
    return walk->ops->read_code(walk, address - CALL_BYTES, code, CALL_BYTES) == CALL_BYTES &&
           usp_decode(code, CALL_BYTES, &call) && call.operation == OP_CALL &&
           call.base == CPU_RIP && walk->pc - (address + call.value) < FUNCTION_BYTES_MAX;
}

/* A function without a frame leaves rbp to its caller, whom a step by rbp would miss. So this looks
 * under `slot`, where that caller's own return address is, for a call to here from a frame that
 * ends there. Returns its place, or 0 unless there is just one. */
static uint64_t find_missed_call(struct walk *walk, uint64_t slot, uint64_t *pc)
{
    enum { FRAME_BYTES_MAX = 512, NEAR_BYTES = 1 << 26 };
    uint64_t found = 0, word;
    for (uint64_t at = slot - 16; slot - at < FRAME_BYTES_MAX && !walk_read(walk, at, &word);
         at -= 8) {
        if (word + NEAR_BYTES - walk->pc >= 2 * NEAR_BYTES || !calls_here(walk, word) ||
            !shapes_agree(walk->ops->shape(walk, word, false), shape_make(SHAPE_SP, slot - at - 8)))
            continue;
        if (found)
            return 0;
        found = at;
        *pc = word;
    }
    return found;
}

/* By rbp, which is that of the stack that the function has left, and so may lie below rsp. */
static NOINLINE enum unspool_end leave_borrowed(struct walk *walk, bool has_frame)
{
    struct departure to = {.homes[SAVE_FP] = walk->homes[UNSPOOL_RBP],
                           .values[SAVE_FP] = walk->values[UNSPOOL_RBP]};
    enum unspool_end end = pass_through(walk, &to, shape_frame_pointer());
    uint64_t pc = 0, missed = end || has_frame ? 0 : find_missed_call(walk, to.pc_home, &pc);
    if (missed) {
        to.homes[SAVE_FP] = walk->homes[UNSPOOL_RBP];
        to.pc = pc;
        to.pc_home = missed;
        to.sp = missed + 8;
    }
    return end ? end : arrive(walk, &to);
}

static enum unspool_end leave_unknown(struct walk *walk)
{
    if (!usp_walk_leave_based(walk, arch_x86_64.leaf | SHAPE_GUESSED))
        return END_NONE;
    return usp_walk_leave_based(walk, shape_frame_pointer() | SHAPE_GUESSED);
}

/* A call from compiled to interpreted code may move the return address down to make room for
 * arguments, and so the caller's sp is not known. Then rbp points a little above the place where
 * the sp-based shape has its copy. It also does if the function has left it alone, but then the
 * copy equals it. */
static enum unspool_end leave_stretched(struct walk *walk, shape_t shape)
{
    enum { STRETCH_BYTES_MAX = 4096 };
    uint64_t copy_at = walk->sp + shape_offset(shape) - 8, rbp, copy;
    if (!usp_walk_reg(walk, UNSPOOL_RBP, &rbp) && rbp - copy_at - 1 < STRETCH_BYTES_MAX &&
        !walk_read(walk, copy_at, &copy) && copy != rbp &&
        !usp_walk_leave_based(walk, shape_frame_pointer() | SHAPE_GUESSED))
        return END_NONE;
    return usp_walk_leave_based(walk, shape);
}

static NOINLINE bool has_switched(struct walk *walk)
{
    struct code_window window;
    code_window_open(&window, walk, OTHER_READS);
    return usp_infer_switch(&window, (struct extent){0}, walk->pc);
}

enum unspool_end usp_x86_64_step_anyhow(struct walk *walk)
{
    /* Generated code is full of calls that do not return, and mostly keeps a frame pointer. */
    if (!is_in_module(walk, walk_site(walk)) &&
        !usp_walk_leave_based(walk, shape_frame_pointer() | SHAPE_GUESSED))
        return END_NONE;
    enum unspool_end end = leave_rehearsed(walk, OTHER_READS);
    if (end != UNSPOOL_END_NO_INFO || !has_switched(walk))
        return end;
    shape_t shape = walk->ops->shape(walk, walk->pc, walk->flags & UNSPOOL_FRAME_EXACT);
    return shapes_agree(shape, shape_frame_pointer()) ? leave_borrowed(walk, true) : end;
}

enum unspool_end usp_x86_64_step_unsure(struct walk *walk, shape_t shape)
{
    enum unsure what = shape_offset(shape) & UNSURE_MASK;
    enum unspool_end end;
    if (what == UNSURE_STRETCHED)
        return leave_stretched(walk, shape_fallback(shape));
    if (what == UNSURE_LANDED) {
        end = leave_unknown(walk);
        return end == UNSPOOL_END_NO_INFO ? leave_rehearsed(walk, OTHER_READS) : end;
    }
    if (what == UNSURE_CLONED) {
        uint64_t result;
        if (!usp_walk_reg(walk, UNSPOOL_RAX, &result) && !result)
            return UNSPOOL_END_ROOT;
        return leave_unknown(walk);
    }
    end = leave_rehearsed(walk, MODULE_READS);
    if (!end || end == UNSPOOL_END_NO_REGISTER || what == UNSURE_REHEARSED)
        return end;
    enum unspool_end other = what == UNSURE_BORROWED ? leave_borrowed(walk, false)
                             : what == UNSURE_REHEARSED_FIRST
                                 ? leave_unknown(walk)
                                 : usp_walk_leave_based(walk, shape_fallback(shape));
    return other == UNSPOOL_END_NO_INFO ? end : other;
}
