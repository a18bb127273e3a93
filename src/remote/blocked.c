#include "remote/blocked.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "common/sys.h"
#include "remote/syscall.h"

enum kind {
    WAITS,          /* for ever */
    WAITS_MS,       /* for `argument` milliseconds, unless that is negative */
    WAITS_IF,       /* with a timeout, if `argument` has a bit of `mask` */
    RECEIVES,       /* perhaps on a socket with a timeout; in parts, if as above */
    MOVES_IN_PARTS, /* or may do, with or without a timeout */
    CONNECTS
};

#define ANY UINT64_MAX
enum { URING_HAS_TIMEOUT = 8 };

/* signal(7)'s list, with the calls that have joined it since, or that share the sockets' code. */
static const struct call {
    long number;
    enum kind kind;
    int argument;
    uint64_t mask;
} calls[] = {
    {SYS_semop, WAITS, 0, 0},
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, WAITS_MS, 3, 0},
#endif
    {SYS_epoll_pwait, WAITS_MS, 3, 0},
    {CALL_EPOLL_PWAIT2, WAITS_IF, 3, ANY},
    {SYS_rt_sigtimedwait, WAITS_IF, 2, ANY},
    {SYS_semtimedop, WAITS_IF, 3, ANY},
    {SYS_io_getevents, WAITS_IF, 4, ANY},
    {CALL_IO_PGETEVENTS, WAITS_IF, 4, ANY},
    {CALL_IO_URING_ENTER, WAITS_IF, 3, URING_HAS_TIMEOUT},
    {SYS_read, RECEIVES, 0, 0},
    {SYS_readv, RECEIVES, 0, 0},
    {CALL_PREADV2, RECEIVES, 0, 0},
    {SYS_accept, RECEIVES, 0, 0},
    {SYS_accept4, RECEIVES, 0, 0},
    {SYS_recvfrom, RECEIVES, 3, MSG_WAITALL},
    {SYS_recvmsg, RECEIVES, 2, MSG_WAITALL},
    {SYS_recvmmsg, MOVES_IN_PARTS, 0, 0},
    {SYS_write, MOVES_IN_PARTS, 0, 0},
    {SYS_writev, MOVES_IN_PARTS, 0, 0},
    {CALL_PWRITEV2, MOVES_IN_PARTS, 0, 0},
    {SYS_sendto, MOVES_IN_PARTS, 0, 0},
    {SYS_sendmsg, MOVES_IN_PARTS, 0, 0},
    {SYS_sendmmsg, MOVES_IN_PARTS, 0, 0},
    {SYS_sendfile, MOVES_IN_PARTS, 0, 0},
    {SYS_splice, MOVES_IN_PARTS, 0, 0},
    {SYS_connect, CONNECTS, 0, 0},
};

static const struct call *find_call(long number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

bool usp_blocked_needs_restart(long call)
{
    return find_call(call);
}

/* Whether the descriptor is a socket that has the timeout `option`, or may have: before Linux 5.6
 * there is no asking. `domain` is left alone if it is not learned. */
static bool may_time_out(const struct task *task, int fd, int option, int *domain)
{
    char path[PROC_PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/fd/%d", task->folder, fd);
    /* No other file is borrowed: closing some has effects. */
    if (stat(path, &status) || !S_ISSOCK(status.st_mode))
        return false;
    struct timeval timeout = {.tv_sec = 1};
    int process = (int)sys_call(CALL_PIDFD_OPEN, task->process, 0, 0, 0, 0, 0);
    int copy = process < 0 ? -1 : (int)sys_call(CALL_PIDFD_GETFD, process, fd, 0, 0, 0, 0);
    if (copy >= 0) {
        getsockopt(copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
        getsockopt(copy, SOL_SOCKET, SO_DOMAIN, domain, &(socklen_t){sizeof *domain});
        sys_close(copy);
    }
    if (process >= 0)
        sys_close(process);
    return timeout.tv_sec || timeout.tv_usec;
}

enum harm usp_blocked_harm(const struct task *task, const struct sleep *sleep)
{
    const struct call *call = find_call(sleep->call);
    if (!call)
        return HARM_NONE;
    uint64_t argument = sleep->arguments[call->argument];
    int fd = (int)sleep->arguments[0], domain = AF_UNSPEC;
    /* Made again, a connect fails with EALREADY when its time is up, and not with EINPROGRESS.
     * Only a local socket starts afresh. */
    if (call->kind == CONNECTS && may_time_out(task, fd, SO_SNDTIMEO, &domain))
        return domain == AF_UNIX ? HARM_LAWFUL : HARM_WRONG;
    bool is_felt = argument & call->mask || call->kind == MOVES_IN_PARTS ||
                   (call->kind == WAITS_MS && (int)argument >= 0) ||
                   (call->kind == RECEIVES && may_time_out(task, fd, SO_RCVTIMEO, &domain));
    return is_felt ? HARM_LAWFUL : HARM_NONE;
}
