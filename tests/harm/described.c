/* Unusual tables for the program's own code. */
#include "harm.h"

typedef void caller_fn(void (*next)(void));
caller_fn undescribed, its_own_caller;
extern const char undescribed_end[];

/* The second says that its return address is in a register, where it puts the address of its own
 * call. */
__asm__(".pushsection .text; .globl undescribed, undescribed_end\n"
#ifdef __x86_64__
        "undescribed: push %rbx; call *%rdi; pop %rbx; ret; undescribed_end:\n"
        "its_own_caller: .cfi_startproc; push %rbx; lea 1f(%rip), %rbx; .cfi_register %rip, %rbx\n"
        "call *%rdi; 1: pop %rbx; ret; .cfi_endproc\n"
#else
        "undescribed: str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret; undescribed_end:\n"
        "its_own_caller: .cfi_startproc; stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
        "adr x19, 1f; .cfi_register x30, x19; blr x0; 1: ldp x19, x30, [sp], #16; ret\n"
        ".cfi_endproc\n"
#endif
        ".popsection");

/* The end of a CIE for the first: its return column, a CFA of sp + 16, and the return's slot. */
#define RULES ON_HOST("\x10\x0c\7\x10\x90\1", "\x1e\x0c\x1f\x10\x9e\2")

static bool was_guessed;

static FRAME void note_guess(void)
{
    void *ips[FRAMES_MAX];
    uint8_t flags[FRAMES_MAX];
    enum unspool_end end;
    must(unspool_trace(NULL, 0, ips, flags, FRAMES_MAX, &end) > 2 && end == UNSPOOL_END_ROOT);
    was_guessed = flags[2] & UNSPOOL_FRAME_GUESSED;
}

static void expect_guess(bool is_expected)
{
    for (volatile int round = 0; round < 10; round++) {
        undescribed(note_guess);
        must(was_guessed == is_expected);
    }
}

static void register_after_a_guess(void)
{
    static struct {
        uint8_t cie[24];
        uint32_t length, cie_distance;
        uint64_t start, size;
    } tables = {.cie = "\x14\0\0\0\0\0\0\0\1\0\1\x78" RULES, .length = 20, .cie_distance = 28};
    tables.start = (uintptr_t)undescribed;
    tables.size = (uintptr_t)undescribed_end - tables.start;
    expect_guess(true);
    must(unspool_jit_add(&tables, sizeof tables) == 0);
    expect_guess(false);
    must(unspool_jit_remove(&tables) == 0);
    expect_guess(true);
}

static FRAME void expect_an_end(void)
{
    void *ips[FRAMES_MAX];
    for (int entry = 0; entry < ENTRY_COUNT; entry++)
        must(entry_trace(entry, ips, FRAMES_MAX) <= 4);
}

int main(int argc, char **argv)
{
    must(argc == 2);
    if (!strcmp(argv[1], "registered"))
        register_after_a_guess();
    else
        its_own_caller(expect_an_end);
    return 0;
}
