/* seccomp filters on the calling thread, and on those that it starts. They cannot be lifted. */
#pragma once
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "harm.h"
#include "support/machine.h"

#ifndef SECCOMP_RET_KILL_PROCESS
#define SECCOMP_RET_KILL_PROCESS SECCOMP_RET_KILL
#endif

static inline void install_filter(struct sock_filter *code, unsigned short size)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){size, code}) != 0) {
        perror("no seccomp filter was installed");
        _exit(has_seccomp_filters() ? 1 : CANNOT_RUN);
    }
}

/* The system calls in `numbers`, which ends with -1, get `listed`; all others get `otherwise`. */
static inline void filter_calls(const int *numbers, uint32_t listed, uint32_t otherwise)
{
    struct sock_filter code[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short size = 1;
    for (; *numbers >= 0; numbers++) {
        code[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *numbers, 0, 1);
        code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    install_filter(code, size);
}

static inline void deny_calls(const int *numbers, int error)
{
    filter_calls(numbers, SECCOMP_RET_ERRNO | error, SECCOMP_RET_ALLOW);
}
