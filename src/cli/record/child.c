#include "cli/record/child.h"
#include "cli/message.h"
#include "cli/record/program.h"
#include "common/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void child_start(struct child *child, char **command)
{
    /* Job control stops and continues us together with the command. */
    static const int unwatched[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigfillset(&child->watched);
    for (size_t i = 0; i < COUNT_OF(unwatched); i++)
        sigdelset(&child->watched, unwatched[i]);

    sigset_t mask;
    sigprocmask(SIG_BLOCK, &child->watched, &mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* if ignored, the status would be lost */
    int failure[2], error;
    if (pipe2(failure, O_CLOEXEC) != 0 || (child->pid = fork()) < 0)
        die("cannot start a process: %s", strerror(errno));
    if (child->pid == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? 126 : 127);
    }
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) == sizeof error) {
        waitpid(child->pid, NULL, 0);
        program_failed(command[0], error);
    }
    close(failure[0]);
}

static bool is_for_child(const struct child *child, const siginfo_t *info)
{
    /* A terminal signals the whole group, but for a hangup, which only the leader gets. */
    if (info->si_code > 0)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_pid != child->pid && info->si_pid != getpid();
}

bool child_wait(struct child *child, long nanoseconds)
{
    siginfo_t info;
    if (sigtimedwait(&child->watched, &info, &(struct timespec){.tv_nsec = nanoseconds}) < 0)
        return false;
    if (info.si_signo == SIGCHLD)
        return wait4(child->pid, &child->status, WNOHANG, &child->usage) == child->pid;
    if (is_for_child(child, &info))
        kill(child->pid, info.si_signo);
    return false;
}

int child_finish(const struct child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);

    /* A shell script stops at Ctrl-C only if its command really died of it. */
    int number = WTERMSIG(child->status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the command's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    return 128 + number;
}
