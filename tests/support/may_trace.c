/* Succeeds if a process may attach to one that invites it, and is not its descendant. */
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    int status;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_SEIZE, getppid(), NULL, NULL) != 0);
    return waitpid(child, &status, 0) != child || status != 0;
}
