/* The SIGPROF handler, and sharing that signal with the program.
 *
 * Programs block every signal, or reset every action, without a thought for SIGPROF: the first
 * would hide a thread and the second would let our next signal kill it. So our handler stays
 * installed and unblocked, while the program is shown what it asked for. Signals that are not
 * from our timers are treated as it asked. */
#include "sampler.h"

#include <errno.h>
#include <unistd.h>

void report_conflict(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&reported))
        send_name(PACKET_SIGPROF, program_path);
}

bool sigprof_is_ours(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == channel;
}

bool sigprof_is_put_off(const siginfo_t *info, ucontext_t *context)
{
    if (!self.masked)
        return false;

    int saved_errno = errno;

    /* The program's SIGPROF must stay pending, and ours would be mistaken for it. */
    thread_stop();
    report_conflict();
    self.masked = false;
    sigaddset(&context->uc_sigmask, SIGPROF);
    if (info->si_code == SI_TKILL)
        raise(SIGPROF);
    else
        kill(getpid(), SIGPROF);
    errno = saved_errno;
    return true;
}

void take_sample(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    (void)number;
    if (channel->closed || (is_go_program && channel->leaves_go))
        thread_stop();
    else
        budget_sample(context, thread_periods(info));
    errno = saved_errno;
}

void signals_unmask(void)
{
    sigset_t set, old;

    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    NEXT(pthread_sigmask)(SIG_UNBLOCK, &set, &old);
    self.masked |= sigismember(&old, SIGPROF);
}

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
