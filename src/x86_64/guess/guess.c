/* Shapes for code that has no CFI, read off its instructions. Safe anywhere. */
#include "common/sys.h"
#include "x86_64/arch.h"
#include "x86_64/guess/infer.h"

/* Shapes of code outside modules are not cached, so they get less effort. */
enum { MODULE_READS = 80, OTHER_READS = 6 };

/* The patterns are string literals, without their final zero. */
#define CODE_IS(window, address, pattern) \
    usp_code_window_equals(window, address, pattern, sizeof(pattern) - 1)

static uint64_t skip_endbr64(struct code_window *window, uint64_t address)
{
    return address + (CODE_IS(window, address, "\xf3\x0f\x1e\xfa") ? 4 : 0);
}

static bool follows_call(struct code_window *window, uint64_t address)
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

/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
static bool is_in_restorer(struct code_window *window, uint64_t pc, bool is_exact)
{
    static const char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
                      narrow[] = "\xb8\x0f\0\0\0\x0f\x05";
    if (is_exact && CODE_IS(window, pc, "\x0f\x05"))
        return CODE_IS(window, pc - 7, wide) || CODE_IS(window, pc - 5, narrow);
    return CODE_IS(window, pc, narrow) || CODE_IS(window, pc, wide);
}

/* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi (once pop %rdi); test %rdi, %rdi */
static bool is_coroutine_exit(struct code_window *window, uint64_t address)
{
    address = skip_endbr64(window, address);
    return CODE_IS(window, address, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff") ||
           CODE_IS(window, address, "\x48\x89\xdc\x5f\x48\x85\xff");
}

/* The child's side of musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9; then SYS_exit. */
static bool is_in_thread_start(struct code_window *window, uint64_t pc)
{
    static const char child[] = "\x31\xed\x5f\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05";
    const uint8_t *code = usp_code_window_at(window, pc, 1);
    uint8_t byte = code ? *code : 0;
    for (size_t offset = 0; offset < sizeof child - 1; offset++)
        if ((uint8_t)child[offset] == byte && CODE_IS(window, pc - offset, child))
            return true;
    return false;
}

/* Linkers used to give a library the start of its text as an entry point, so the code there must
 * also begin as no function does. */
static bool is_in_entry(struct code_window *window, uint64_t entry, uint64_t pc, bool is_exact)
{
    enum { ENTRY_BYTES = 128 };
    if (!entry || pc - entry >= ENTRY_BYTES)
        return false;
    uint64_t address = skip_endbr64(window, entry);
    struct instruction now;
    /* ld.so's passes rsp to its first call, and goes on after it. Any other ends in a call. */
    bool is_loader = CODE_IS(window, address, "\x48\x89\xe7");
    bool clears_rbp =
        CODE_IS(window, address, "\x31\xed") || CODE_IS(window, address, "\x48\x31\xed");
    if (!is_loader && !clears_rbp &&
        !(usp_code_window_decode(window, address, &now) &&
          (now.operation == OP_POP || now.operation == OP_LOSE_SP)))
        return false;

    while (address < pc) {
        if (!usp_code_window_decode(window, address, &now) || now.operation >= OP_JUMP)
            return false;
        address += now.length;
        if (now.operation == OP_CALL && !is_loader)
            return address == pc && !is_exact;
    }
    return true;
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

static shape_t infer(struct code_window *window, bool is_module, uint64_t pc, bool is_exact)
{
    shape_t shape = is_exact ? shape_make(SHAPE_UNSURE, 0) : shape_frame_pointer();
    enum confidence confidence = usp_infer_ahead(window, pc, is_exact, &shape);
    if (confidence != INFERRED_SURE && is_module) {
        shape_t other;
        window->reads_left = MODULE_READS;
        if (usp_infer_behind(window, pc, is_exact, &other) > confidence)
            shape = other;
    }
    /* "No frame" is also what a search that has gone astray reports. */
    if (confidence != INFERRED_SURE && shape == shape_make(SHAPE_SP, 0)) {
        if (is_exact)
            return shape_make(SHAPE_UNSURE, 0);
        if (!is_module)
            return shape_frame_pointer();
    }
    /* Generated code may be replaced unseen. Only a shape on rbp would fit its successor too, so
     * only that can be cached. */
    if (!is_module && !is_exact && shape_kind(shape) == SHAPE_SP &&
        shape_depth(shape, SAVE_FP) == 1 && follows_frame_pointer_prologue(window, pc))
        return (shape ^ shape_make(SHAPE_SP, shape_offset(shape))) | shape_frame_pointer();
    return shape;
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
        return (is_exact ? shape_make(SHAPE_UNSURE, 0) : shape_frame_pointer()) | SHAPE_GUESSED;
    }
    if (is_in_restorer(&window, pc, is_exact))
        return shape_make(SHAPE_SIGNAL, 0) | SHAPE_GUESSED;
    if (is_coroutine_exit(&window, pc))
        return shape_end(UNSPOOL_END_ROOT);
    if (!is_exact && !follows_call(&window, pc))
        return shape_end(UNSPOOL_END_BAD_ADDRESS);
    if (is_module &&
        (is_in_thread_start(&window, pc) || is_in_entry(&window, info->entry, pc, is_exact)))
        return shape_end(UNSPOOL_END_ROOT);
    return infer(&window, is_module, pc, is_exact) | SHAPE_GUESSED;
}

bool usp_x86_64_is_coroutine_exit(struct walk *walk, uint64_t address)
{
    struct code_window window;
    code_window_open(&window, walk, 1);
    return is_coroutine_exit(&window, address);
}

bool usp_x86_64_follows_call(struct walk *walk, uint64_t address)
{
    struct code_window window;
    code_window_open(&window, walk, 2);
    return follows_call(&window, address);
}
