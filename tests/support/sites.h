/* Many distinct return addresses at little cost, to make a shape cache miss and grow. */
#pragma once

#define SITES_TEXT(count) #count

/* Defines name(visit, arg), which calls visit(arg) from `count` places in turn. */
#define DEFINE_SITES(name, count)                                                   \
    void name(void (*visit)(void *), void *arg) __asm__(#name);                     \
    __asm__(".pushsection .text\n" #name ": .cfi_startproc\n"                       \
            "sub $24, %rsp; .cfi_def_cfa_offset 32\n"                               \
            "mov %rdi, (%rsp); mov %rsi, 8(%rsp)\n"                                 \
            ".rept " SITES_TEXT(count) "; mov 8(%rsp), %rdi; call *(%rsp); .endr\n" \
                                       "add $24, %rsp; .cfi_def_cfa_offset 8\n"     \
                                       "ret; .cfi_endproc; .popsection")
