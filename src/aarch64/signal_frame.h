/* The frame that the kernel builds for a signal's handler. From the lowest address: the siginfo_t,
 * the ucontext_t with its records of further state, and a frame record. x86_64/signal_frame.h
 * describes each name. */
#pragma once
#include <signal.h>
#include <ucontext.h>

#include "common/host.h"

typedef void signal_handler_fn(int number, siginfo_t *info, void *context);

enum { SIGNAL_FRAME_ALIGNMENT = 16, SIGNAL_RED_ZONE = 0 };

static inline uint64_t signal_frame_start(const ucontext_t *context)
{
    return (uint64_t)context - sizeof(siginfo_t);
}

static inline uint64_t signal_frame_interrupted_sp(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

/* The kernel has a handler return to: mov x8, #SYS_rt_sigreturn; svc #0 */
#define SIGNAL_FRAME_IS_OWN(context) \
    (load_unseen((uint64_t)__builtin_return_address(0) & host_code_mask()) == 0xd4000001d2801168)

static inline ucontext_t *signal_frame_copy(const ucontext_t *context, uint64_t end,
                                            uint64_t distance)
{
    enum { POINTS_TO_MORE = 0x45585401 };
    struct record {
        uint32_t magic, size;
        uint64_t more;
    };
    uint64_t start = signal_frame_start(context);
    copy_unseen((void *)(start + distance), start, end - start);
    ucontext_t *copy = (ucontext_t *)((uint64_t)context + distance);
    for (struct record *record = (void *)copy->uc_mcontext.__reserved; record->size;
         record = (void *)((char *)record + record->size))
        if (record->magic == POINTS_TO_MORE)
            record->more += distance;
    return copy;
}

/* The context's own x29 and x30 serve as the frame record. */
static ALWAYS_INLINE _Noreturn void signal_frame_enter(signal_handler_fn *handler, int number,
                                                       siginfo_t *info, ucontext_t *context)
{
    uint64_t trampoline = (uint64_t)__builtin_return_address(0) & host_code_mask();
    register long x0 __asm__("x0") = number;
    register siginfo_t *x1 __asm__("x1") = info;
    register ucontext_t *x2 __asm__("x2") = context;
    register uint64_t x3 __asm__("x3") = trampoline;
    register signal_handler_fn *x16 __asm__("x16") = handler;
    __asm__ volatile("mov x30, x3; add x29, x2, %5; sub sp, x2, %6; br x16"
                     :
                     : "r"(x0), "r"(x1), "r"(x2), "r"(x3), "r"(x16),
                       "i"(offsetof(ucontext_t, uc_mcontext.regs[29])), "i"(sizeof *info)
                     : "memory");
    __builtin_unreachable();
}
