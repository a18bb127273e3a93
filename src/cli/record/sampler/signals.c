/* The SIGPROF handler, and sharing that signal with the program.
 *
 * Programs block every signal, or reset every action, without a thought for SIGPROF: the first
 * would hide a thread and the second would let our next signal kill it. So our handler stays
 * installed and unblocked, while the program is shown what it asked for. Signals that are not
 * from our timers are treated as it asked. */
#include "sampler.h"

#include <errno.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* sigset */

/* What the program asked for: two copies, so that the handler never reads half of a change. */
static struct sigaction actions[2];
static _Atomic unsigned current_action;

static void on_sigprof(int number, siginfo_t *info, void *context);

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void report_conflict(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&reported))
        send_name(PACKET_SIGPROF, program_path);
}

static void set_action(const struct sigaction *action)
{
    /* Go needs SA_ONSTACK, but the alternate stacks of others may be too small for a sample. */
    struct sigaction ours = {.sa_sigaction = on_sigprof,
                             .sa_flags = SA_SIGINFO | SA_RESTART | (action->sa_flags & SA_ONSTACK)};

    actions[!current_action] = *action;
    current_action = !current_action;
    /* No other handler, and no cancellation, may leave a lane claimed. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    NEXT(sigaction)(SIGPROF, &ours, NULL);
    if (has_handler(action))
        report_conflict();
}

static void call_handler(siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = actions[current_action];

    if (action.sa_flags & SA_RESETHAND)
        set_action(&(struct sigaction){.sa_handler = SIG_DFL});
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&context->uc_sigmask, number) == 1)
            sigaddset(&action.sa_mask, number);
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, SIGPROF);
    NEXT(pthread_sigmask)(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(SIGPROF, info, context);
    else
        action.sa_handler(SIGPROF);
    self.masked = false;
}

__attribute__((noinline)) static void pass_on(siginfo_t *info, ucontext_t *context)
{
    if (self.masked) {
        /* The program's SIGPROF must stay pending, and ours would be mistaken for it. */
        thread_stop();
        report_conflict();
        self.masked = false;
        sigaddset(&context->uc_sigmask, SIGPROF);
        if (info->si_code == SI_TKILL)
            raise(SIGPROF);
        else
            kill(getpid(), SIGPROF);
    } else if (has_handler(&actions[current_action])) {
        call_handler(info, context);
    } else if (actions[current_action].sa_handler == SIG_DFL) {
        NEXT(sigaction)(SIGPROF, &actions[current_action], NULL);
        raise(SIGPROF);
    }
}

static void on_sigprof(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    (void)number;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != channel) {
        pass_on(info, context);
    } else if (channel->closed) {
        thread_stop();
    } else {
        uint32_t count = thread_periods(info);

        if (count)
            send_sample(context, count);
    }
    errno = saved_errno;
}

void signals_start(void)
{
    struct sigaction inherited;

    NEXT(sigaction)(SIGPROF, NULL, &inherited);
    set_action(&inherited);
}

/* A program that goes around libc is found out only afterwards. */
__attribute__((destructor)) static void check_handler(void)
{
    struct sigaction action;

    if (thread_is_sampled() && NEXT(sigaction)(SIGPROF, NULL, &action) == 0 &&
        action.sa_sigaction != on_sigprof)
        report_conflict();
}

void signals_unmask(void)
{
    sigset_t set, old;

    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    NEXT(pthread_sigmask)(SIG_UNBLOCK, &set, &old);
    self.masked |= sigismember(&old, SIGPROF);
}

INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number != SIGPROF || !channel)
        return NEXT(sigaction)(number, action, old);

    struct sigaction former = actions[current_action];

    if (action && self.pid && self.pid != getpid())
        NEXT(sigaction)(number, action, NULL); /* after vfork, which leaves the timers behind */
    else if (action)
        set_action(action);
    if (old)
        *old = former;
    return 0;
}

static sighandler_t set_handler(sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;

    sigaction(SIGPROF, &action, &old);
    return old.sa_handler;
}

INTERPOSED sighandler_t signal(int number, sighandler_t handler)
{
    return number == SIGPROF ? set_handler(handler, SA_RESTART) : NEXT(signal)(number, handler);
}

INTERPOSED sighandler_t sigset(int number, sighandler_t handler)
{
    return number == SIGPROF && handler != SIG_HOLD ? set_handler(handler, 0)
                                                    : NEXT(sigset)(number, handler);
}

#ifdef __GLIBC__
/* What `signal` means in strict ISO C. */
INTERPOSED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return number == SIGPROF ? set_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
                             : sysv_signal(number, handler);
}
#endif

INTERPOSED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    bool was_masked = self.masked, named = set && sigismember(set, SIGPROF);
    bool masked = !set || (how != SIG_SETMASK && !named) ? was_masked : named && how != SIG_UNBLOCK;
    sigset_t allowed;

    if (masked != was_masked && (masked ? thread_is_sampled() : self.pid == getpid()))
        self.masked = masked;
    if (named && how != SIG_UNBLOCK && self.masked) {
        allowed = *set;
        sigdelset(&allowed, SIGPROF);
        set = &allowed;
    }

    int error = NEXT(pthread_sigmask)(how, set, old);

    if (error)
        self.masked = was_masked;
    else if (old && was_masked)
        sigaddset(old, SIGPROF);
    return error;
}

INTERPOSED int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int error = pthread_sigmask(how, set, old);

    if (error)
        errno = error;
    return error ? -1 : 0;
}
