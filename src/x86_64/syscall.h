/* Where the registers of a thread hold its system call. */
#pragma once
#include <sys/ptrace.h>
#include <unspool.h>

#include "common/sys.h"

/* The six arguments, by DWARF's numbers. */
#define SYSCALL_ARGUMENTS UNSPOOL_RDI, UNSPOOL_RSI, UNSPOOL_RDX, UNSPOOL_R10, UNSPOOL_R8, UNSPOOL_R9

/* Words of a struct user_regs_struct. */
enum { USER_REGS_RESULT = 10, USER_REGS_CALL = 15, USER_REGS_COUNT = 27 };

/* Calls that older headers lack. */
enum { CALL_PREADV2 = 327, CALL_PWRITEV2 = 328, CALL_IO_PGETEVENTS = 333 };

/* A register set that a walk needs besides NT_PRSTATUS, or 0. */
enum { REGSET_MORE = 0 };

/* The kernel itself restarts a call. */
#define SYSCALL_IS_REWOUND 0

/* Has a stopped thread make its interrupted call again, unless a signal's handler runs first.
 * `words` are its registers, and `arguments` those of the call, or null if they are not known. */
static inline void syscall_restart(int tid, uint64_t *words, const uint64_t *arguments)
{
    enum { RESTART_UNLESS_HANDLED = 514 }; /* ERESTARTNOHAND */
    (void)words, (void)arguments;
    sys_call(SYS_ptrace, PTRACE_POKEUSER, tid, 8L * USER_REGS_RESULT, -RESTART_UNLESS_HANDLED, 0,
             0);
}
