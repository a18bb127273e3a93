#include "aarch64/guess/landmarks.h"

#include "aarch64/arch.h"

enum { CALL_EXIT = 93, CALL_SIGRETURN = 139 };

static bool makes_call(struct code_window *window, uint64_t address, uint32_t number)
{
    return word_at(window, address) == WORD_MOV_X8(number) &&
           word_at(window, address + 4) == WORD_SVC;
}

bool usp_aarch64_is_in_restorer(struct code_window *window, uint64_t pc, bool is_exact)
{
    return makes_call(window, is_exact && word_at(window, pc) == WORD_SVC ? pc - 4 : pc,
                      CALL_SIGRETURN);
}

/* [bti c]  mov x0, x19;  cbnz x0, setcontext;  b exit */
bool usp_aarch64_is_coroutine_exit(struct code_window *window, uint64_t address)
{
    uint32_t first = word_at(window, address);
    address += first == WORD_NOP || first == WORD_BTI_C ? 4 : 0;
    return word_at(window, address) == 0xaa1303e0 &&
           (word_at(window, address + 4) & 0xff80001f) == 0xb5800000 &&
           instruction_at(window, address + 8).operation == OP_JUMP;
}

/* str x1, [x0, #256];  mov x0, #0 */
bool usp_aarch64_follows_getcontext(struct code_window *window, uint64_t address)
{
    return word_at(window, address - 4) == 0xd2800000 && word_at(window, address - 8) == 0xf9008001;
}

bool usp_aarch64_is_in_start(struct code_window *window, uint64_t entry, uint64_t pc, bool is_exact)
{
    enum { START_BYTES_MAX = 128 };
    /* ldp x1, x0, [sp], #16;  blr x1;  then the thread ends. */
    for (uint64_t end = pc; end <= pc + 8; end += 4)
        if (makes_call(window, end, CALL_EXIT) && word_at(window, end - 8) == 0xa8c103e1)
            return true;
    if (!entry || pc - entry > START_BYTES_MAX)
        return false;
    /* A library's entry point may be any function. A real one ends the chain of records. */
    bool clears_fp = false, has_called = false;
    for (uint64_t at = entry; at < MAX(pc, entry + 8); at += 4) {
        struct instruction now = instruction_at(window, at);
        if (now.operation >= OP_JUMP && at < pc)
            return false;
        /* glibc's ends in a call of abort, straight after another. */
        if (has_called && now.operation == OP_CALL && at + 4 < pc + is_exact)
            return false;
        has_called = now.operation == OP_CALL;
        clears_fp |= now.operation == OP_ADD && now.reg == A64_FP && now.base == NO_REGISTER;
    }
    return clears_fp;
}

bool usp_aarch64_is_in_plt(struct code_window *window, uint64_t pc, shape_t *shape)
{
    enum { STUB_BYTES = 24 };
    const uint32_t lazy_push = 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
    uint64_t start = pc + (word_at(window, pc) == WORD_BTI_C ? 4 : 0);
    start += word_at(window, start) == lazy_push ? 4 : 0;
    while ((word_at(window, start) & 0x9f00001f) != 0x90000010) { /* adrp x16 */
        start -= 4;
        if (pc - start >= STUB_BYTES || instruction_at(window, start).operation >= OP_CALL)
            return false;
    }
    uint32_t words[STUB_BYTES / 4];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = word_at(window, start + 4 * i);
    *shape =
        shape_make(SHAPE_LEAF, pc >= start && word_at(window, start - 4) == lazy_push ? 16 : 0);
    return usp_aarch64_plt_starts((struct span){(const uint8_t *)words, sizeof words, start});
}
