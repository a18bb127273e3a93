/* usage: filtered HOW PROGRAM [ARG...]. Runs the program under a seccomp filter. */
#include "harm/filter.h"

/* As an emulator that looks at the operation before the set: every address gets one answer. */
static void reject_odd_masks(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SIG_SETMASK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(code, sizeof code / sizeof *code);
}

int main(int argc, char **argv)
{
    must(argc > 2);
    if (!strcmp(argv[1], "probe-lies")) {
        reject_odd_masks();
    } else {
        must(!strcmp(argv[1], "prctl-fails"));
        filter_calls((const int[]){SYS_process_vm_readv, -1}, SECCOMP_RET_KILL_PROCESS,
                     SECCOMP_RET_ALLOW);
        deny_calls((const int[]){SYS_prctl, -1}, EPERM);
    }
    execv(argv[2], argv + 2);
    must(false);
}
