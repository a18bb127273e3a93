#include "cli/record/outside/access.h"
#include "cli/alloc.h"
#include "cli/record/outside/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPEN_TO_USERS = 2 }; /* the highest perf_event_paranoid that allows anything */

static int try_perf(void)
{
    return rings_try(true);
}

static int try_perf_user(void)
{
    return rings_try(false);
}

/* No process is traced by itself, so the kernel's answer is ESRCH; any other is a filter's. */
static int try_ptrace(void)
{
    return ptrace(PTRACE_INTERRUPT, getpid(), NULL, NULL) && errno != ESRCH ? errno : 0;
}

/* A seccomp filter may answer by killing, so a child asks. Returns an errno value, or 0. */
static int ask(int (*question)(void))
{
    int status = -1;
    sighandler_t former = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(question());
    }
    int error = errno;
    if (pid > 0)
        waitpid(pid, &status, 0);
    if (former == SIG_IGN)
        signal(SIGCHLD, former);
    return pid < 0 ? error : WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static bool is_filtered(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

static char *explain_perf(int error)
{
    int level = procs_setting("perf_event_paranoid", 0);
    if ((error == EACCES || (error == EPERM && !is_filtered())) && level > OPEN_TO_USERS)
        return xformat("perf events need CAP_PERFMON, or 'sysctl kernel.perf_event_paranoid=2' "
                       "(it is %d)",
                       level);
    if (is_filtered() && (error == EPERM || error == EACCES || error == ENOSYS))
        return xstrdup("a seccomp filter forbids perf_event_open (allow it; in Docker, "
                       "--cap-add PERFMON)");
    if (error == EPERM || error == EACCES)
        return xstrdup("a security module forbids perf_event_open (see its audit log)");
    return xformat("this kernel lacks the perf events of Linux 4.1 (%s)", strerror(error));
}

static int try_file(int pid, const char *name)
{
    char *path = xformat("/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC), error = fd < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    free(path);
    return error;
}

/* Opening a process's memory takes the same right as attaching to it, and disturbs nothing. Without
 * that right, even a sleeping thread cannot be read. */
static char *explain_memory(int pid)
{
    int scope = procs_setting("yama/ptrace_scope", 0);
    bool is_refused = try_file(pid ? pid : getpid(), "mem");
    if (!pid && scope > 1)
        is_refused |= scope > 2 || geteuid() != 0;
    if (!is_refused)
        return NULL;
    if (scope > 2)
        return xstrdup("kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot");
    if (scope)
        return xformat("ptrace needs CAP_SYS_PTRACE, or 'sysctl kernel.yama.ptrace_scope=0' (it "
                       "is %d)",
                       scope);
    return xstrdup("a security module forbids ptrace (see its audit log)");
}

static char *explain_ptrace(int pid)
{
    struct status status;
    if (ask(try_ptrace))
        return xstrdup("a seccomp filter forbids ptrace (allow it; in Docker, --cap-add "
                       "SYS_PTRACE)");
    if (pid && procs_status(pid, pid, &status) && status.tracer)
        return xformat("process %d holds it with ptrace (detach that)", status.tracer);
    return explain_memory(pid);
}

/* What rules out every way. */
static char *explain_process(int pid)
{
    struct status status;
    if (!pid || !procs_status(pid, pid, &status) || !try_file(pid, "maps"))
        return NULL;
    if (status.user != geteuid())
        return xformat("it belongs to user %u; run as that user, or with CAP_SYS_PTRACE, as root "
                       "has outside a container",
                       status.user);
    return xstrdup(
        "it has privileges that we lack, or is not dumpable; run with CAP_SYS_PTRACE, as "
        "root has outside a container");
}

static char *explain_proc(bool is_polled)
{
    char link[16] = "";
    if (readlink("/proc/self", link, sizeof link - 1) < 0 || strtol(link, NULL, 10) != getpid())
        return xstrdup(
            "/proc is not this pid namespace's; mount one, as 'unshare --mount-proc' does");
    if (is_polled && access("/proc/self/schedstat", R_OK))
        return xstrdup("ptrace and --wall need a kernel with CONFIG_SCHED_INFO");
    return NULL;
}

enum way access_choose(unsigned ways, int pid, bool is_wall, char **why)
{
    if ((*why = explain_proc(is_wall)) || (*why = explain_process(pid)) ||
        (is_wall && (*why = explain_memory(pid))))
        return WAY_NONE;
    if (ways & MAY_PERF && !ask(try_perf))
        return WAY_PERF;

    /* Wall time in the kernel would be charged to the user code around it. */
    int perf_error = ways & MAY_PERF ? ask(try_perf_user) : ENOSYS;
    if (!perf_error && !(is_wall && ways & MAY_PTRACE))
        return WAY_PERF_USER;
    char *no_ptrace = NULL;
    if (ways & MAY_PTRACE && !(no_ptrace = explain_ptrace(pid)) &&
        !(no_ptrace = explain_proc(true)))
        return WAY_PTRACE;

    char *no_perf = ways & MAY_PERF && perf_error ? explain_perf(perf_error) : NULL;
    if (perf_error)
        *why = xformat("%s%s%s", no_perf ? no_perf : "", no_perf && no_ptrace ? ", and " : "",
                       no_ptrace ? no_ptrace : "");
    free(no_perf);
    free(no_ptrace);
    return perf_error ? WAY_NONE : WAY_PERF_USER;
}
