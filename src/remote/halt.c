#include "remote/halt.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <time.h>

#include "common/checkers.h"
#include "common/sys.h"
#include "remote/blocked.h"
#include "remote/state.h"
#include "remote/syscall.h"

/* In microseconds. A thread that is ready to run stops as soon as it does, which on a busy machine
 * takes a while. */
enum {
    SPIN_TIME = 50,
    LOOK_INTERVAL = 1000,
    NAP_MAX = 2000,
    ASLEEP_TIME_MAX = 100000,
    WAIT_TIME_MAX = 10000000
};

enum { EVENT_STOP = 128 }; /* PTRACE_EVENT_STOP */

struct halt {
    const struct arch *arch;
    struct task *task;
    halted_fn *visit;
    void *arg;
    int error;
};

static int trace(int request, int tid, long address, long data)
{
    return (int)sys_call(SYS_ptrace, request, tid, address, data, 0, 0);
}

static int64_t microseconds(void)
{
    struct timespec now = {0};
    sys_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0, 0, 0);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Only a stopped thread answers ptrace. waitid would have no timeout without SIGCHLD, which is the
 * program's, and the program's own wait could take the report from us. */
static int await_stop(struct task *task, int tid, siginfo_t *cause)
{
    int64_t start = microseconds(), looked = 0, awake = 0;
    while (trace(PTRACE_GETSIGINFO, tid, 0, (long)cause)) {
        int64_t waited = microseconds() - start;
        if (waited - looked > LOOK_INTERVAL) {
            int error = usp_task_update(task);
            if (error)
                return error;
            looked = waited;
            if (task->thread.state == 'R')
                awake = waited;
            if (task->thread.state != 't' && waited - awake > ASLEEP_TIME_MAX)
                return -ETIMEDOUT;
            if (waited > WAIT_TIME_MAX)
                return -ETIMEDOUT;
        }
        struct timespec nap = {.tv_nsec = 1000 * MIN(waited / 4, NAP_MAX)};
        if (waited > SPIN_TIME)
            sys_call(SYS_nanosleep, (long)&nap, 0, 0, 0, 0, 0);
    }
    return 0;
}

/* Where the thread slept just before the stop, and how often it had slept before that was read. */
struct look {
    struct sleep sleep;
    uint64_t sleeps;
};

/* Whether the stop broke off the very call that was seen. The first argument is gone, so a later
 * call may look alike, but not once it has slept: the stop itself is the only sleep since. */
static bool is_same_call(const struct halt *halt, const struct look *before, long call,
                         const uint64_t *regs)
{
    static const uint8_t argument_regs[] = {SYSCALL_ARGUMENTS};
    const struct sleep *seen = &before->sleep;
    if (seen->call != call || seen->pc != regs[halt->arch->pc] || seen->sp != regs[halt->arch->sp])
        return false;
    for (size_t i = 1; i < COUNT_OF(argument_regs); i++)
        if (seen->arguments[i] != regs[argument_regs[i]])
            return false;
    return !usp_task_update(halt->task) && halt->task->sleeps - before->sleeps <= 1;
}

static int visit_stopped(const struct halt *halt, int tid, bool may_restart,
                         const struct look *before)
{
    const struct arch *arch = halt->arch;
    uint64_t words[USER_REGS_COUNT] = {0}, more[2], regs[REGISTERS_MAX];
    struct iovec set = {words, sizeof words};
    int error = trace(PTRACE_GETREGSET, tid, NT_PRSTATUS, (long)&set);
    if (error)
        return error;
    uint64_t known =
        arch->read_regset(NT_PRSTATUS, (struct span){set.iov_base, set.iov_len, 0}, regs);
    if (!known)
        return -UNSPOOL_EFOREIGN;
    set = (struct iovec){more, sizeof more};
    if (REGSET_MORE != 0 && !trace(PTRACE_GETREGSET, tid, REGSET_MORE, (long)&set))
        known |= arch->read_regset(REGSET_MORE, (struct span){set.iov_base, set.iov_len, 0}, regs);

    long call = (long)words[USER_REGS_CALL];
    if (may_restart && (long)words[USER_REGS_RESULT] == -EINTR && usp_blocked_needs_restart(call))
        syscall_restart(tid, words,
                        is_same_call(halt, before, call, regs) ? before->sleep.arguments : NULL);
    const struct unspool_state state = usp_state_of(arch, regs, known);
    halt->visit(halt->arg, &state);
    return 0;
}

static int stop_and_visit(const struct halt *halt)
{
    struct task *task = halt->task;
    int tid = task->thread.tid, error = trace(PTRACE_SEIZE, tid, 0, 0);
    if (error == -EPERM && !(error = usp_task_update(task)))
        error = task->thread.tracer ? -EBUSY : -EPERM;
    siginfo_t cause = {0};
    struct look before = {.sleep.call = -1};
    if (!error && SYSCALL_IS_REWOUND && !usp_task_update(task)) {
        before.sleeps = task->sleeps;
        usp_task_sleep(task, &before.sleep);
    }
    if (error || (error = trace(PTRACE_INTERRUPT, tid, 0, 0)) ||
        (error = await_stop(task, tid, &cause)))
        return error;

    /* An event is our interruption, or a stop of the whole process, to which the thread returns by
     * itself. Otherwise it has stopped to take a signal. */
    bool is_event = cause.si_code >> 8 == EVENT_STOP;
    error = visit_stopped(halt, tid, is_event ? cause.si_signo == SIGTRAP : !SYSCALL_IS_REWOUND,
                          &before);
    trace(PTRACE_DETACH, tid, 0, is_event ? 0 : cause.si_signo);
    return error;
}

/* ptrace cannot let go of a thread that has not stopped. Only the end of its tracer does that. */
static void *run_tracer(void *arg)
{
    MUTE_SANITIZERS();
    struct halt *halt = arg;
    halt->error = stop_and_visit(halt);
    return NULL;
}

int usp_halt(const struct arch *arch, struct task *task, unsigned options, halted_fn *visit,
             void *arg)
{
    struct sleep sleep;
    enum harm allowed = options & UNSPOOL_MAY_DISTURB ? HARM_LAWFUL : HARM_NONE;
    if (usp_task_sleep(task, &sleep) && usp_blocked_harm(task, &sleep) > allowed)
        return -EINPROGRESS;

    /* Signals wait: a handler could leave this frame, and Ctrl-Z would keep the thread stopped. */
    struct halt halt = {arch, task, visit, arg, 0};
    sigset_t all, former;
    pthread_t tracer;
    int could_cancel;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int error = pthread_create(&tracer, NULL, run_tracer, &halt);
    if (!error)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    pthread_setcancelstate(could_cancel, NULL);
    return error ? -ENOMEM : halt.error;
}
