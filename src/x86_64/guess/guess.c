/* Shapes for code that has no CFI, read off its instructions. Safe anywhere. */
#include "common/sys.h"
#include "x86_64/arch.h"
#include "x86_64/guess/infer.h"
#include "x86_64/guess/landmarks.h"

bool usp_x86_64_follows_call(struct code_window *window, uint64_t address)
{
    enum { SHORTEST = 2, LONGEST = 7 }; /* without prefixes */
    bool is_readable = false;
    for (unsigned length = LONGEST; length >= SHORTEST; length--) {
        const uint8_t *code = usp_code_window_at(window, address - length, length);
        struct instruction call;
        if (code && usp_decode(code, length, &call) && call.operation == OP_CALL &&
            call.length == length)
            return true;
        is_readable |= code != NULL;
        /* The page before cannot be read: do not ask again. */
        if (!code)
            length = address % PAGE_BYTES < length ? address % PAGE_BYTES + 1 : SHORTEST;
    }
    return !is_readable;
}

/* Whether push %rbp; mov %rsp, %rbp, in either encoding, comes a little before `pc`. */
static bool follows_frame_pointer_prologue(struct code_window *window, uint64_t pc)
{
    enum { NEAR_BYTES = 768, PROLOGUE_BYTES = 4 };
    window->reads_left = OTHER_READS;
    uint64_t address = pc - NEAR_BYTES;
    if (!usp_code_window_at(window, address, 1))
        address = page_down(pc - 1);
    for (; address + PROLOGUE_BYTES < pc; address++)
        if (CODE_IS(window, address, "\x55\x48\x89\xe5") ||
            CODE_IS(window, address, "\x55\x48\x8b\xec"))
            return true;
    return false;
}

/* An interpreter may call by a push and a jump. The code that it returns to then finds its frame
 * through rbp at once, as neither data nor the start of a function does. */
static bool resumes_frame(struct code_window *window, uint64_t pc)
{
    enum { INSTRUCTIONS = 4 };
    struct instruction now;
    bool has_left = false;
    for (int i = 0; i < INSTRUCTIONS && usp_code_window_decode(window, pc, &now); i++) {
        uint8_t operation = now.operation;
        if (has_left)
            return operation == OP_RETURN;
        if (operation >= OP_LOAD && operation <= OP_ADDRESS && now.base == CPU_RBP)
            return true;
        has_left = operation == OP_LEAVE || (operation == OP_POP && now.reg == CPU_RBP);
        if (operation == OP_PUSH || operation >= OP_CALL ||
            (!has_left && now.writes >> CPU_RBP & 1))
            return false;
        pc += now.length;
    }
    return false;
}

/* What the instructions say of the frame. *shape is left alone if that is nothing. */
static enum confidence read_frame(struct code_window *window, struct extent function,
                                  bool is_module, uint64_t pc, bool is_exact, shape_t *shape)
{
    if (is_exact && usp_is_after_clone(window, pc)) {
        *shape = shape_unsure(UNSURE_CLONED);
        return INFERRED_SURE;
    }
    if (is_exact &&
        usp_is_thunk_tail(window, CODE_IS(window, pc, "\xc3") ? pc - THUNK_STORE_BYTES : pc)) {
        *shape = shape_unsure(UNSURE_REHEARSED);
        return INFERRED_SURE;
    }
    if (!is_exact && usp_is_after_scheduler(window, pc) && usp_infer_switch(window, function, pc)) {
        *shape = shape_end(UNSPOOL_END_ROOT);
        return INFERRED_SURE;
    }
    struct exits exits;
    enum confidence confidence =
        usp_infer_ahead(window, function, is_module, pc, is_exact, shape, &exits);
    /* What looks like a tail call is how a switch of coroutines ends, too. */
    bool may_resume = is_exact && exits.go_by_register && shape_kind(*shape) != SHAPE_FP;
    if (confidence == INFERRED_SURE ? !may_resume : !is_module && !is_exact)
        return confidence;

    bool is_framed = false;
    if (confidence != INFERRED_SURE && is_module) {
        shape_t other;
        window->reads_left = MODULE_READS;
        enum confidence behind = usp_infer_behind(window, function, pc, is_exact, &other);
        is_framed = behind == INFERRED_LIKELY && shape_kind(other) == SHAPE_FP;
        if (behind > confidence) {
            confidence = behind;
            *shape = other;
        }
    }

    window->reads_left = OTHER_READS;
    bool may_return = exits.need_values || exits.are_computed;
    if (!is_framed && (may_resume || exits.need_values || (is_module && !may_return)) &&
        usp_infer_switch(window, function, pc)) {
        /* A function that leaves its stack for good is the outermost on the next. */
        *shape = !may_return ? shape_end(UNSPOOL_END_ROOT)
                             : shape_unsure(is_exact ? UNSURE_REHEARSED : UNSURE_BORROWED);
        return INFERRED_LIKELY;
    }
    if (!exits.need_values || confidence >= INFERRED_LIKELY)
        return confidence;
    if (function.end)
        *shape = shape_unsure(UNSURE_REHEARSED);
    else if (!confidence)
        *shape = shape_unsure(is_exact ? UNSURE_REHEARSED_FIRST : UNSURE_REHEARSED_OR_FP);
    else if (!is_exact)
        return confidence; /* it will be cached, and a rehearsal follows if it fails */
    else if (shapes_agree(*shape, arch_x86_64.leaf))
        *shape = shape_unsure(UNSURE_REHEARSED_FIRST);
    else if (shape_kind(*shape) == SHAPE_SP)
        *shape |= shape_unsure(UNSURE_REHEARSED_OR_SP);
    else if (shapes_agree(*shape, shape_frame_pointer()))
        *shape ^= shape_make(SHAPE_FP, 8) ^ shape_unsure(UNSURE_REHEARSED_OR_FP);
    return INFERRED_LIKELY;
}

static shape_t flagged(shape_t shape)
{
    return shape_kind(shape) == SHAPE_END ? shape : shape | SHAPE_GUESSED;
}

static shape_t infer(struct code_window *window, const struct code_info *info, uint64_t pc,
                     bool is_exact)
{
    bool is_module = info->place == CODE_MODULE;
    struct extent text = {is_module ? info->text : 0, 0};
    shape_t shape = is_exact ? shape_unsure(UNSURE_LANDED) : shape_frame_pointer();
    enum confidence confidence = read_frame(window, text, is_module, pc, is_exact, &shape);
    /* "No frame" is also what a search that has gone astray reports. */
    if (confidence != INFERRED_SURE && shape == shape_make(SHAPE_SP, 0)) {
        if (is_exact)
            return shape_unsure(UNSURE_LANDED);
        if (!is_module)
            return shape_frame_pointer();
    }
    if (is_module || is_exact || shape_kind(shape) != SHAPE_SP || shape_depth(shape, SAVE_FP) != 1)
        return shape;
    /* Generated code may be replaced unseen. Only a shape on rbp would fit its successor too, so
     * only that can be cached. */
    if (follows_frame_pointer_prologue(window, pc))
        return (shape ^ shape_make(SHAPE_SP, shape_offset(shape))) | shape_frame_pointer();
    return shape | shape_unsure(UNSURE_STRETCHED);
}

shape_t usp_x86_64_guess(struct walk *walk, const struct code_info *info, uint64_t pc,
                         bool is_exact)
{
    bool is_module = info->place == CODE_MODULE;
    struct code_window window;
    code_window_open(&window, walk, is_module ? MODULE_READS : OTHER_READS);

    if (info->place == CODE_NONE || !usp_code_window_at(&window, pc - !is_exact, 1)) {
        if (info->place == CODE_NONE || info->place == CODE_UNKNOWN)
            /* Only a call that has just gone wild gets here, and nothing has run since. */
            return is_exact ? shape_make(SHAPE_SP, 0) | SHAPE_GUESSED
                            : shape_end(UNSPOOL_END_BAD_ADDRESS);
        return flagged(is_exact ? shape_unsure(UNSURE_LANDED) : shape_frame_pointer());
    }
    if (usp_is_in_restorer(&window, pc, is_exact))
        return shape_make(SHAPE_SIGNAL, 0) | SHAPE_GUESSED;
    if (usp_x86_64_is_coroutine_exit(&window, pc))
        return shape_end(UNSPOOL_END_ROOT);
    if (!is_exact && !usp_x86_64_follows_call(&window, pc))
        return !is_module && resumes_frame(&window, pc) ? flagged(shape_frame_pointer())
                                                        : shape_end(UNSPOOL_END_BAD_ADDRESS);
    if (is_module && (usp_is_in_thread_start(&window, pc) ||
                      usp_is_in_entry(&window, info->entry, pc, is_exact)))
        return shape_end(UNSPOOL_END_ROOT);
    return flagged(infer(&window, info, pc, is_exact));
}

shape_t usp_x86_64_reread(struct walk *walk, struct extent function, uint64_t pc, bool is_exact)
{
    struct code_window window;
    code_window_open(&window, walk, MODULE_READS);
    shape_t shape = 0;
    if (read_frame(&window, function, true, pc, is_exact, &shape) < INFERRED_LIKELY)
        return shape_end(UNSPOOL_END_NO_INFO);
    return flagged(shape);
}
