#include "x86_64/resume.h"

#include "x86_64/context.h"

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == CONTEXT_GREGS, "jump.S");
_Static_assert(offsetof(ucontext_t, uc_mcontext.fpregs) == CONTEXT_FPREGS, "jump.S");
_Static_assert(offsetof(ucontext_t, __fpregs_mem) == CONTEXT_FPU, "jump.S");

enum {
    KERNEL_CONTEXT_BYTES = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t),
    FPU_CONTROL_BYTES = FPU_MXCSR + sizeof(uint32_t),
    USER_CODE_SEGMENT = 0x33,
};

static bool has_own_fpu(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.fpregs == (uint64_t)context + CONTEXT_FPU;
}

/* The context in which the kernel saved the frame, or null. */
static const ucontext_t *signal_context(const struct walk *walk, const ucontext_t *first)
{
    if (!(walk->flags & UNSPOOL_FRAME_EXACT))
        return NULL;
    if (walk->homes[UNSPOOL_RIP] != HOME_ORIGIN + UNSPOOL_RIP) {
        uint64_t context = walk->homes[UNSPOOL_RIP] - context_offset(UNSPOOL_RIP);
        bool is_kernels = walk->homes[UNSPOOL_RSP] == context + context_offset(UNSPOOL_RSP);
        return is_kernels ? (const ucontext_t *)context : NULL;
    }
    bool is_kernels = first && !has_own_fpu(first) &&
                      (uint16_t)first->uc_mcontext.gregs[REG_CSGSFS] == USER_CODE_SEGMENT;
    return is_kernels ? first : NULL;
}

void usp_resume(const struct walk *walk, const void *first, bool is_copy, const uint64_t *values,
                uint64_t shadow)
{
    (void)is_copy; /* here the kernel always gets a frame of our own */
    ucontext_t target;
    const ucontext_t *interrupted = signal_context(walk, first);
    if (interrupted) {
        memcpy(&target, interrupted, KERNEL_CONTEXT_BYTES);
    } else if (first && has_own_fpu(first)) {
        target.uc_mcontext.fpregs = (void *)&target.__fpregs_mem;
        memcpy(&target.__fpregs_mem, (const char *)first + CONTEXT_FPU, FPU_CONTROL_BYTES);
    } else {
        target.uc_mcontext.fpregs = NULL;
    }
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        memcpy((char *)&target + context_offset(reg), &values[reg], sizeof values[reg]);
    /* The kernel pops its own token. */
    if (interrupted)
        usp_x86_64_sigreturn(&target, shadow);
    usp_x86_64_jump(&target, shadow ? shadow + 8 : 0);
}
