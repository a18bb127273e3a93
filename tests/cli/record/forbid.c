/* forbid perf|ptrace|both|kill COMMAND...: runs it under a seccomp filter, as a container would.
 * With "kill", perf_event_open is fatal, as under systemd. */
#include "spin.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    const uint32_t refuse = SECCOMP_RET_ERRNO | EPERM;
    uint32_t perf = !strcmp(argv[1], "ptrace") ? SECCOMP_RET_ALLOW
                    : !strcmp(argv[1], "kill") ? SECCOMP_RET_KILL
                                               : refuse;
    uint32_t ptrace =
        !strcmp(argv[1], "ptrace") || !strcmp(argv[1], "both") ? refuse : SECCOMP_RET_ALLOW;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET, perf),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET, ptrace),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return 77;
    execvp(argv[2], argv + 2);
    return 127;
}
