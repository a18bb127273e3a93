/* The frame that the kernel builds for a signal's handler. From the lowest address: the return
 * address into the trampoline, the ucontext_t, the siginfo_t, and the floating-point state. */
#pragma once
#include <signal.h>
#include <ucontext.h>

#include "common/host.h"

typedef void signal_handler_fn(int number, siginfo_t *info, void *context);

enum { SIGNAL_FRAME_ALIGNMENT = 64, SIGNAL_RED_ZONE = 128 };

static inline uint64_t signal_frame_start(const ucontext_t *context)
{
    return (uint64_t)context - sizeof(void *);
}

static inline uint64_t signal_frame_interrupted_sp(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RSP];
}

/* In a handler: whether the kernel entered it, and not another handler that passes the signal on.
 */
#define SIGNAL_FRAME_IS_OWN(context) \
    ((uint64_t)__builtin_frame_address(0) + sizeof(void *) == signal_frame_start(context))

/* Copies the frame, which ends at `end`, by a multiple of the alignment. Returns its context. */
static inline ucontext_t *signal_frame_copy(const ucontext_t *context, uint64_t end,
                                            uint64_t distance)
{
    uint64_t start = signal_frame_start(context);
    copy_unseen((void *)(start + distance), start, end - start);
    ucontext_t *copy = (ucontext_t *)((uint64_t)context + distance);
    if (copy->uc_mcontext.fpregs)
        copy->uc_mcontext.fpregs = (void *)((uint64_t)copy->uc_mcontext.fpregs + distance);
    return copy;
}

/* Enters a handler on that frame, as the kernel would. It is inlined into the handler that the
 * kernel did enter, so that a shadow stack stays balanced. */
static ALWAYS_INLINE _Noreturn void signal_frame_enter(signal_handler_fn *handler, int number,
                                                       siginfo_t *info, ucontext_t *context)
{
    __asm__ volatile("lea -8(%%rdx), %%rsp; jmp *%%rcx"
                     :
                     : "c"(handler), "D"(number), "S"(info), "d"(context)
                     : "memory");
    __builtin_unreachable();
}
