/* Many distinct return addresses at little cost, to make a shape cache miss and grow. */
#pragma once

#define SITES_TEXT(count) #count

/* Defines name(visit, arg), which calls visit(arg) from `count` places in turn. */
#ifdef __aarch64__
#define DEFINE_SITES(name, count)                                                                  \
    void name(void (*visit)(void *), void *arg) __asm__(#name);                                    \
    __asm__(                                                                                       \
        ".pushsection .text; .globl " #name "\n" #name ": .cfi_startproc\n"                        \
        "stp x30, x0, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32\n"                 \
        "str x1, [sp, #16]\n"                                                                      \
        ".rept " SITES_TEXT(count) "; ldp x1, x0, [sp, #8]; blr x1; .endr\n"                       \
                                   "ldr x30, [sp], #32; .cfi_def_cfa_offset 0; .cfi_restore x30\n" \
                                   "ret; .cfi_endproc; .popsection")
#else
#define DEFINE_SITES(name, count)                                                   \
    void name(void (*visit)(void *), void *arg) __asm__(#name);                     \
    __asm__(".pushsection .text\n" #name ": .cfi_startproc\n"                       \
            "sub $24, %rsp; .cfi_def_cfa_offset 32\n"                               \
            "mov %rdi, (%rsp); mov %rsi, 8(%rsp)\n"                                 \
            ".rept " SITES_TEXT(count) "; mov 8(%rsp), %rdi; call *(%rsp); .endr\n" \
                                       "add $24, %rsp; .cfi_def_cfa_offset 8\n"     \
                                       "ret; .cfi_endproc; .popsection")
#endif
