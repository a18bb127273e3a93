/* Running the program's handlers on the stack that they would have had without us.
 *
 * For SIGPROF, and for any handler with SA_ONSTACK, the kernel builds its frame on our signal
 * stack. So it enters `on_signal`, with all signals blocked, which copies the frame to where it
 * belongs and enters the program's handler there. The handler returns straight to the kernel's
 * trampoline, and no frame of ours shows in its stack. */
#include "common/sys.h"
#include "sampler.h"

#if defined(__x86_64__)
#include "x86_64/signal_frame.h"
#elif defined(__aarch64__)
#include "aarch64/signal_frame.h"
#endif

#include <errno.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* sigset */

/* The return from a handler installs the signal stack that its context names, unless that has a
 * flag which the kernel does not know. */
enum { STACK_NOT_TO_INSTALL = 1 << 30 };

/* The flags in which the kernel's action may differ from the program's. */
#define OWN_FLAGS ((int)(SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_RESETHAND | SA_NODEFER))

/* What the program asked for: two copies, so that a handler never reads half of a change. */
static struct {
    struct action copies[2];
    _Atomic unsigned current;
} actions[NSIG];

static void on_signal(int number, siginfo_t *info, void *context);

uint64_t swap_mask(uint64_t mask)
{
    uint64_t old = 0;

    sys_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, (long)&old, sizeof mask, 0, 0);
    return old;
}

/* The kernel's part of a set. */
static uint64_t mask_of(const sigset_t *set)
{
    return load_unseen((uint64_t)set);
}

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static struct action action_of(int number)
{
    return actions[number].copies[actions[number].current];
}

static bool is_handler(sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN;
}

static bool is_ours(sighandler_t handler)
{
    return (void *)handler == (void *)on_signal;
}

static bool needs_us(int number, const struct sigaction *action)
{
    return number == SIGPROF || (is_handler(action->sa_handler) && action->sa_flags & SA_ONSTACK);
}

static int install(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK |
                                         (number == SIGPROF ? SA_RESTART : action->sa_flags)};
    unsigned spare = !actions[number].current;

    /* A program that got our handler by going around libc is putting it back. */
    if (!is_ours(action->sa_handler)) {
        actions[number].copies[spare] =
            (struct action){action->sa_handler, mask_of(&action->sa_mask), action->sa_flags};
        actions[number].current = spare;
    }
    if (number == SIGPROF && is_handler(action->sa_handler))
        report_conflict();
    /* No other handler, and no cancellation, may leave a lane claimed or a frame half moved. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    return NEXT(sigaction)(number, &ours, old);
}

/* ---- Delivery ---- */

/* Entered in the place of the program's handler, on its stack. */
static void run_handler(int number, siginfo_t *info, void *context)
{
    signal_handler_fn *handler = (signal_handler_fn *)(void *)self.delivery.handler;

    swap_mask(self.delivery.mask);
    handler(number, info, context);
}

/* The same, where we must do some of what the kernel does when a handler returns. */
static void run_handler_and_restore(int number, siginfo_t *info, void *context)
{
    stack_t stack = self.program_stack;

    if (stack.ss_flags & STACK_AUTODISARM)
        self.program_stack = (stack_t){.ss_flags = SS_DISABLE};
    run_handler(number, info, context);
    swap_mask(ALL_SIGNALS);
    self.program_stack = stack;
    if (number == SIGPROF)
        self.masked = false;
}

/* Go's runtime asks the kernel for the signal stack, takes ours for its own, and needs its handlers
 * to run there. They block all signals. Since Go can be built without its note, any such handler
 * stays if the thread has no signal stack: it has agreed to one, and nothing can interrupt it. */
static bool must_stay(const struct action *action)
{
    enum { LAST_STANDARD = 31 };
    uint64_t all = (bit_of(LAST_STANDARD + 1) - 1) & ~bit_of(SIGKILL) & ~bit_of(SIGSTOP);

    return (action->mask & all) == all &&
           (!self.program_stack.ss_size || is_in_go_module((uint64_t)action->handler));
}

/* Where the frame for the program's handler would end; 0 if it is to stay where it is. */
static uint64_t frame_end_for(const struct action *action, uint64_t sp, size_t size)
{
    const stack_t *stack = &self.program_stack;
    bool is_wanted = action->flags & SA_ONSTACK, is_in_use = altstack_is_in_use(sp);
    uint64_t end = sp - SIGNAL_RED_ZONE;

    if (is_wanted && must_stay(action))
        return 0;
    if (is_wanted && stack->ss_size && !is_in_use)
        end = stack_end(stack);
    else if (!is_in_use)
        return end;
    return stack_holds(stack, end - size - SIGNAL_FRAME_ALIGNMENT) ? end : 0;
}

/* Decides what a signal that is not from our timers gets. False if it needs no handler. */
static bool prepare_delivery(int number, const siginfo_t *info, ucontext_t *context)
{
    struct action action = action_of(number);

    if (number == SIGPROF) {
        if (sigprof_is_put_off(info, context) || action.handler == SIG_IGN)
            return false;
        if (action.handler == SIG_DFL) {
            NEXT(sigaction)(SIGPROF, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
            raise(SIGPROF);
            return false;
        }
        if (action.flags & SA_RESETHAND)
            install(SIGPROF, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    self.delivery = action;
    return true;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    ucontext_t *frame = context;
    bool is_sample = number == SIGPROF && sigprof_is_ours(info);

    /* Another handler passes the signal on, and has chosen the stack and the mask. */
    if (!SIGNAL_FRAME_IS_OWN(frame) && number != SIGPROF) {
        ((signal_handler_fn *)(void *)action_of(number).handler)(number, info, context);
        return;
    }
    if (!is_sample && !prepare_delivery(number, info, frame))
        return;

    uint64_t start = signal_frame_start(frame), sp = signal_frame_interrupted_sp(frame);
    uint64_t end = stack_end(&frame->uc_stack), new_end = 0;
    bool is_own_stack = self.own_stack.ss_sp && frame->uc_stack.ss_sp == self.own_stack.ss_sp;
    bool has_switched = SIGNAL_FRAME_IS_OWN(frame) && stack_holds(&frame->uc_stack, start) &&
                        !stack_holds(&frame->uc_stack, sp);
    signal_handler_fn *next = take_sample;

    if (is_sample) {
        /* A stack that was set around libc holds the kernel's frame, but nothing more. */
        if (has_switched && !is_own_stack)
            new_end = stack_end(&self.own_stack);
    } else {
        if (has_switched && is_own_stack)
            new_end = frame_end_for(&self.delivery, sp, end - start);
        self.delivery.mask |=
            mask_of(&frame->uc_sigmask) | (self.delivery.flags & SA_NODEFER ? 0 : bit_of(number));
        next = number == SIGPROF || self.program_stack.ss_flags & STACK_AUTODISARM
                   ? run_handler_and_restore
                   : run_handler;
    }
    if (!new_end) {
        next(number, info, context);
        return;
    }

    uint64_t distance = (new_end - end) & -(uint64_t)SIGNAL_FRAME_ALIGNMENT;

    frame = signal_frame_copy(frame, end, distance);
    if (!is_sample) {
        frame->uc_stack = self.program_stack;
        frame->uc_stack.ss_flags |= STACK_NOT_TO_INSTALL;
    }
    signal_frame_enter(next, number, (siginfo_t *)((uint64_t)info + distance), frame);
}

/* ---- What the program sets and sees ---- */

void actions_start(void)
{
    /* A sanitizer, or the constructor of another library, may have come first. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (NEXT(sigaction)(number, NULL, &action) == 0 && needs_us(number, &action))
            install(number, &action, NULL);
    }
}

/* A program that goes around libc is found out only afterwards. */
__attribute__((destructor)) static void check_handler(void)
{
    struct sigaction action;

    if (thread_is_sampled() && NEXT(sigaction)(SIGPROF, NULL, &action) == 0 &&
        !is_ours(action.sa_handler))
        report_conflict();
}

INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!channel || number < 1 || number >= NSIG)
        return NEXT(sigaction)(number, action, old);

    thread_uses_libc();

    struct action former = action_of(number);
    /* A child of vfork shares our variables, and leaves the timers behind. */
    bool is_taken = action && needs_us(number, action) && (!self.pid || self.pid == sys_getpid());
    int result = is_taken ? install(number, action, old) : NEXT(sigaction)(number, action, old);

    if (result == 0 && old && is_ours(old->sa_handler)) {
        old->sa_handler = former.handler;
        old->sa_flags = (old->sa_flags & ~OWN_FLAGS) | former.flags;
        former.mask &= ~bit_of(SIGKILL) & ~bit_of(SIGSTOP);
        sigemptyset(&old->sa_mask);
        memcpy(&old->sa_mask, &former.mask, sizeof former.mask);
    }
    return result;
}

/* For the calls that libc makes without going through sigaction. */
static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old = {0};

    if (number == SIGPROF && handler != SIG_HOLD)
        sigaction(SIGPROF, &action, &old);
    else
        old.sa_handler = next(number, handler);
    return is_ours(old.sa_handler) ? action_of(number).handler : old.sa_handler;
}

INTERPOSED sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler, SA_RESTART);
}

INTERPOSED sighandler_t sigset(int number, sighandler_t handler)
{
    return set_handler(NEXT(sigset), number, handler, 0);
}

#ifdef __GLIBC__
/* What `signal` means in strict ISO C. */
INTERPOSED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(sysv_signal, number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}
#endif
