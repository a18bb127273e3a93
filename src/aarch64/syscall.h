/* Where the registers of a thread hold its system call. x86_64/syscall.h describes each name. */
#pragma once
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "aarch64/context.h"
#include "common/sys.h"

#define SYSCALL_ARGUMENTS 0, 1, 2, 3, 4, 5

enum { USER_REGS_RESULT = 0, USER_REGS_CALL = 8, USER_REGS_COUNT = 34 };

enum { CALL_PREADV2 = 286, CALL_PWRITEV2 = 287, CALL_IO_PGETEVENTS = 292 };

enum { REGSET_MORE = REGSET_SVE };

/* The kernel has settled the call before the thread stops, and the result has replaced the first
 * argument. So the tracer must know that, and put the thread back before its svc. */
#define SYSCALL_IS_REWOUND 1

static inline void syscall_restart(int tid, uint64_t *words, const uint64_t *arguments)
{
    struct iovec set = {words, USER_REGS_COUNT * sizeof *words};
    if (!arguments)
        return;
    words[0] = arguments[0];
    words[A64_PC] -= 4;
    sys_call(SYS_ptrace, PTRACE_SETREGSET, tid, NT_PRSTATUS, (long)&set, 0, 0);
}
