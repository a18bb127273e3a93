#include "cli/record/child.h"
#include "cli/clock.h"
#include "cli/message.h"
#include "cli/record/program.h"
#include "common/compiler.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t watched, former_mask;
static struct sigaction former_on_child;
static pid_t shield;       /* in the process behind it */
static bool passes_on_all; /* in a shield, when the terminal does not reach that process */

static void watch_signals(void)
{
    /* Job control stops and continues us together with the command. */
    static const int unwatched[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    if (sigismember(&watched, SIGCHLD))
        return;
    sigfillset(&watched);
    for (size_t i = 0; i < COUNT_OF(unwatched); i++)
        sigdelset(&watched, unwatched[i]);
    sigprocmask(SIG_BLOCK, &watched, &former_mask);
    /* If it were ignored, the status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_flags = SA_NOCLDSTOP}, &former_on_child);
}

static _Noreturn void die_of_fork(void)
{
    die("cannot start a process: %s", strerror(errno));
}

void child_shield(bool has_command)
{
    watch_signals();
    pid_t self = getpid();
    struct child worker = {.pid = fork()};
    if (worker.pid < 0)
        die_of_fork();
    if (worker.pid) {
        passes_on_all = !has_command;
        while (worker.pid)
            child_wait(&worker, SECOND);
        _exit(child_finish(&worker));
    }
    shield = self;
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    /* Nor must a kill by name or by group reach us. A command belongs to the group. */
    prctl(PR_SET_NAME, "stack-sampler");
    if (!has_command) {
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN);
    }
}

void child_fork(struct child *child, char **command, bool adopts)
{
    watch_signals();
    if (adopts)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (child->pid = fork()) < 0)
        die_of_fork();
    close(ends[child->pid != 0]);
    child->gate = ends[child->pid == 0];
    child->name = command[0];
    if (child->pid)
        return;

    if (read(child->gate, &(char){0}, 1) != 1)
        _exit(126);
    sigaction(SIGCHLD, &former_on_child, NULL);
    sigprocmask(SIG_SETMASK, &former_mask, NULL);
    execvp(command[0], command);
    int error = errno;
    _exit(write(child->gate, &error, sizeof error) < 0 ? 126 : 127);
}

void child_release(struct child *child)
{
    int error;
    if (send(child->gate, "", 1, MSG_NOSIGNAL) == 1 &&
        read(child->gate, &error, sizeof error) == sizeof error) {
        waitpid(child->pid, NULL, 0);
        program_failed(child->name, error);
    }
    close(child->gate);
}

static bool is_for_child(const struct child *child, const siginfo_t *info)
{
    if (passes_on_all)
        return true;
    if (shield)
        return info->si_code <= 0 && info->si_pid == shield;
    /* A terminal signals the whole group, but for a hangup, which only the leader gets. */
    if (info->si_code > 0)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_pid != child->pid && info->si_pid != getpid();
}

static bool asks_to_end(int number)
{
    struct sigaction action;
    if (number == SIGHUP) /* unless under nohup */
        return !sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGALRM;
}

static void reap(struct child *child)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == child->pid && !WIFSTOPPED(status)) {
            child->status = status;
            child->pid = 0;
        }
    }
    child->has_others = pid == 0;
}

void child_wait(struct child *child, int64_t timeout)
{
    siginfo_t info;
    watch_signals();
    timeout = MAX(timeout, 0);
    int number =
        sigtimedwait(&watched, &info, &(struct timespec){timeout / SECOND, timeout % SECOND});
    if (shield && getppid() != shield)
        _exit(1);
    if (number == SIGCHLD)
        reap(child);
    else if (number > 0 && !child->pid)
        child->is_interrupted |= asks_to_end(number);
    else if (number > 0 && is_for_child(child, &info))
        kill(child->pid, number);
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
