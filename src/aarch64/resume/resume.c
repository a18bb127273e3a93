#include "walk/resume.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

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

/* A context that is the program's may end after the vector registers, as an unw_context_t does. It
 * may also come from getcontext, which sets pc to x30, and leaves the signal stack unset. */
static NOINLINE _Noreturn void return_from_copy(const void *context, const uint64_t *values)
{
    enum { COPIED = CONTEXT_VECTORS + 32 * 16, END_RECORD = 16, REFUSED_FLAGS = 0xff };
    _Alignas(16) char frame[sizeof(siginfo_t) + COPIED + END_RECORD] = {0};
    char *copy = memcpy(frame + sizeof(siginfo_t), context, COPIED);
    uint64_t at = (uintptr_t)copy;
    /* The kernel ignores a signal stack that it refuses. */
    if (peek(at + context_offset(A64_PC)) == peek(at + context_offset(A64_LR)))
        memcpy(copy + offsetof(ucontext_t, uc_stack), &(stack_t){.ss_flags = REFUSED_FLAGS},
               sizeof(stack_t));
    return_from_signal(at, values);
}

void usp_resume(const struct walk *walk, const void *first, bool is_copy, const uint64_t *values,
                uint64_t shadow)
{
    uint64_t context = signal_context(walk, first), regs[LIBGCC_COLUMNS];
    if (is_copy && context && context == (uintptr_t)first)
        return_from_copy(first, values);
    if (context)
        return_from_signal(context, values);
    for (unsigned reg = 0; reg < REGISTERS_MAX; reg++)
        regs[dwarf_number(reg)] = values[reg];
    usp_land(regs, values[A64_SP], values[A64_PC], shadow);
}
