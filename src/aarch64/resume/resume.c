#include "walk/resume.h"

#include <sys/syscall.h>

#include "aarch64/native.h"

/* The context in which the kernel saved the frame, or 0. */
static uint64_t signal_context(const struct walk *walk, const void *first)
{
    if (!(walk->flags & UNSPOOL_FRAME_EXACT))
        return 0;
    uint64_t context = walk->homes[A64_PC] - context_offset(A64_PC);
    if (walk->homes[A64_PC] == HOME_ORIGIN + A64_PC)
        context = (uintptr_t)first;
    else if (walk->homes[A64_SP] != context + context_offset(A64_SP))
        return 0;
    return context && peek(context + CONTEXT_RECORDS) == VECTORS_HEAD ? context : 0;
}

/* In place: the records of long vectors point into the frame itself. */
static _Noreturn void return_from_signal(uint64_t context, const uint64_t *values)
{
    for (unsigned reg = 0; reg < REGISTERS_MAX; reg++)
        if (reg != A64_VG)
            memcpy((void *)(context + context_offset(reg)), &values[reg], sizeof *values);
    __asm__ volatile("mov sp, %0; mov x8, %1; svc #0"
                     :
                     : "r"(context - HOST->signal_context), "i"(SYS_rt_sigreturn)
                     : "x8", "memory");
    __builtin_unreachable();
}

void usp_resume(const struct walk *walk, const void *first, const uint64_t *values, uint64_t shadow)
{
    uint64_t context = signal_context(walk, first), regs[LIBGCC_COLUMNS];
    if (context)
        return_from_signal(context, values);
    for (unsigned reg = 0; reg < REGISTERS_MAX; reg++)
        regs[dwarf_number(reg)] = values[reg];
    usp_land(regs, values[A64_SP], values[A64_PC], shadow);
}
