#include "cli/stack/halt.h"
#include "common/compiler.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A thread that is ready to run stops as soon as it does, which on a busy machine takes a while. */
enum { TICK_NS = 10000000, ASLEEP_TICKS = 10, RUNNABLE_TICKS = 1000 };

void halt_prepare(void)
{
    /* SIGCHLD is waited for, and is not sent while it is ignored. */
    sigset_t blocked;
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

/* WNOWAIT matters: collecting the stop would also take the signal that caused it, which would then
 * be lost if we were killed. */
static enum halt_result await_stop(struct task *task, int tid, int *status)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (int ticks = 0, asleep = 0; ticks < RUNNABLE_TICKS && asleep < ASLEEP_TICKS;) {
        siginfo_t info = {0};
        if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
            return HALT_GONE;
        /* gVisor reports our interruption as a death. Only a stopped thread answers ptrace. */
        if (info.si_pid && info.si_code == CLD_KILLED &&
            !ptrace(PTRACE_GETSIGINFO, tid, NULL, &info)) {
            *status = info.si_code >> 8 == PTRACE_EVENT_STOP ? info.si_code : info.si_signo;
            return HALT_STOPPED;
        }
        if (info.si_pid) {
            *status = info.si_status;
            return info.si_code == CLD_TRAPPED ? HALT_STOPPED : HALT_GONE;
        }
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = TICK_NS}) < 0) {
            if (!task_update(task))
                return HALT_GONE;
            ticks++;
            asleep += task->state != 'R';
        }
    }
    return HALT_STUCK;
}

/* Most system calls start again by themselves after a stop. Those listed here fail with EINTR (the
 * socket calls if they have a timeout), and have then done nothing: see signal(7). */
static bool can_be_repeated(unsigned long long number)
{
    enum {
        PREADV2 = 327,
        PWRITEV2 = 328,
        IO_PGETEVENTS = 333,
        IO_URING_ENTER = 426,
        EPOLL_PWAIT2 = 441
    };
    static const unsigned numbers[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  EPOLL_PWAIT2,  SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, IO_PGETEVENTS, IO_URING_ENTER,      SYS_read,
        SYS_readv,      SYS_recvfrom,     SYS_recvmsg,   SYS_recvmmsg,        SYS_accept,
        SYS_accept4,    SYS_connect,      SYS_write,     SYS_writev,          SYS_sendto,
        SYS_sendmsg,    SYS_sendmmsg,     SYS_sendfile,  SYS_splice,          PREADV2,
        PWRITEV2};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

/* With this result the kernel repeats the call, unless a signal's handler runs first. */
static void undo_interruption(int tid, const struct user_regs_struct *user)
{
    enum { ERESTARTNOHAND = 514 };
    if ((long long)user->rax == -EINTR && can_be_repeated(user->orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -(long)ERESTARTNOHAND);
}

/* A connect that is made again fails with EALREADY when its time is up, and not with EINPROGRESS.
 * So one that has a timeout, or may have, must not be stopped. Local sockets start afresh. */
static bool is_in_timed_connect(const struct task *task)
{
    enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };
    struct unspool_snapshot call;
    long number;
    if (!task_sleeping_registers(task, &call, &number) || number != SYS_connect)
        return false;
    int process = (int)syscall(PIDFD_OPEN, task->group, 0);
    int fd = (int)syscall(PIDFD_GETFD, process, (int)call.regs[UNSPOOL_RDI], 0);
    struct timeval timeout = {.tv_sec = 1};
    int domain = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof timeout});
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    if (fd >= 0)
        close(fd);
    if (process >= 0)
        close(process);
    return (timeout.tv_sec || timeout.tv_usec) && domain != AF_UNIX;
}

enum halt_result halt_thread(struct halt *halt, struct task *task, int tid,
                             struct unspool_snapshot *snapshot)
{
    *halt = (struct halt){.tid = tid};
    if (is_in_timed_connect(task))
        return HALT_HARMFUL;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
        return errno != ESRCH && task_update(task) ? HALT_FORBIDDEN : HALT_GONE;
    halt->is_still_traced = true;
    int status = 0;
    enum halt_result result =
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) ? HALT_GONE : await_stop(task, tid, &status);
    if (result != HALT_STOPPED)
        return result;

    /* Above the signal is an event: our interruption, or a stop of the whole process, to which the
     * thread returns by itself. */
    halt->signal = status >> 8 ? 0 : status;
    struct user_regs_struct user;
    struct iovec set = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &set))
        return HALT_GONE;
    if (set.iov_len != sizeof user) {
        halt_resume(halt);
        return HALT_FOREIGN;
    }
    if (halt->signal || (status & 0xff) == SIGTRAP)
        undo_interruption(tid, &user);
    *snapshot = (struct unspool_snapshot){.regs = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi,
                                                   user.rdi, user.rbp, user.rsp, user.r8, user.r9,
                                                   user.r10, user.r11, user.r12, user.r13, user.r14,
                                                   user.r15, user.rip},
                                          .known = (1U << UNSPOOL_REG_COUNT) - 1};
    return HALT_STOPPED;
}

void halt_resume(struct halt *halt)
{
    halt->is_still_traced = ptrace(PTRACE_DETACH, halt->tid, NULL, (void *)(long)halt->signal);
}
