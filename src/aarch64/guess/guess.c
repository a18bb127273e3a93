/* Shapes for code that has no CFI, or doubtful CFI, read off its instructions. Safe anywhere. */
#include "aarch64/frame.h"
#include "aarch64/guess/landmarks.h"

enum { MODULE_INSTRUCTIONS = 1500, OTHER_INSTRUCTIONS = 128 };

bool usp_aarch64_follows_call(struct code_window *window, uint64_t address)
{
    return address % 4 == 0 && (!usp_code_window_at(window, address - 4, 4) ||
                                instruction_at(window, address - 4).operation == OP_CALL ||
                                usp_aarch64_follows_getcontext(window, address));
}

static bool read_frame(struct code_window *window, struct extent function, uint64_t pc,
                       bool is_exact, shape_t *shape)
{
    struct reach reach = {function, MODULE_INSTRUCTIONS, true};
    if (usp_aarch64_infer_ahead(window, reach, pc, is_exact, shape))
        return true;
    window->reads_left = MODULE_READS;
    return usp_aarch64_infer_behind(window, reach, pc, is_exact, shape);
}

/* Generated code may be replaced unseen. Only a bare record would fit its successor too, so at a
 * return address that is preferred, unless the code is seen to keep none. */
static shape_t read_generated(struct code_window *window, uint64_t pc, bool is_exact)
{
    struct reach reach = {.instructions = OTHER_INSTRUCTIONS, .passes_calls = true};
    shape_t shape;
    if (!is_exact && usp_aarch64_infer_behind(window, reach, pc, false, &shape) &&
        shape_kind(shape) == SHAPE_FP)
        return shape_record() | SHAPE_PARTIAL;
    window->reads_left = OTHER_READS;
    if (usp_aarch64_infer_ahead(window, reach, pc, is_exact, &shape) &&
        (is_exact || shape_kind(shape) == SHAPE_SP))
        return shape;
    return is_exact ? shape_make(SHAPE_UNSURE, 0) : shape_record() | SHAPE_PARTIAL;
}

shape_t usp_aarch64_guess(struct walk *walk, const struct code_info *info, uint64_t pc,
                          bool is_exact)
{
    bool is_module = info->place == CODE_MODULE;
    struct code_window window;
    code_window_open(&window, walk, is_module ? MODULE_READS : OTHER_READS);
    /* An emulator's trampoline starts a page, so the byte before it is in no code. */
    if (usp_aarch64_is_in_restorer(&window, pc, is_exact))
        return shape_make(SHAPE_SIGNAL, 0);

    shape_t shape = is_exact ? shape_make(SHAPE_UNSURE, 0) : shape_record() | SHAPE_PARTIAL;
    bool is_readable = usp_code_window_at(&window, pc - !is_exact, 1);
    /* Only a call that has just gone wild gets to such an exact address. Nothing has run since. */
    if (pc % 4 || info->place == CODE_NONE || (info->place == CODE_UNKNOWN && !is_readable))
        return is_exact ? arch_aarch64.leaf | SHAPE_GUESSED : shape_end(UNSPOOL_END_BAD_ADDRESS);
    if (!is_readable)
        return shape | SHAPE_GUESSED;
    if (!is_exact && !usp_aarch64_follows_call(&window, pc))
        return shape_end(UNSPOOL_END_BAD_ADDRESS);
    if (!is_module)
        return read_generated(&window, pc, is_exact) | SHAPE_GUESSED;

    shape_t stub;
    if (is_exact && usp_aarch64_is_in_plt(&window, pc, &stub))
        return stub;
    if (usp_aarch64_is_in_start(&window, info->entry, pc, is_exact))
        return shape_end(UNSPOOL_END_ROOT);
    read_frame(&window, (struct extent){info->text, 0}, pc, is_exact, &shape);
    return shape | SHAPE_GUESSED;
}

shape_t usp_aarch64_reread(struct walk *walk, struct extent function, uint64_t pc, bool is_exact)
{
    struct code_window window;
    shape_t shape;
    code_window_open(&window, walk, MODULE_READS);
    return read_frame(&window, function, pc, is_exact, &shape) ? shape | SHAPE_GUESSED
                                                               : shape_end(UNSPOOL_END_NO_INFO);
}
