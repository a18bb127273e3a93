/* Where the registers of a thread hold its system call. */
#pragma once
#include <unspool.h>

/* The six arguments, by DWARF's numbers. */
#define SYSCALL_ARGUMENTS UNSPOOL_RDI, UNSPOOL_RSI, UNSPOOL_RDX, UNSPOOL_R10, UNSPOOL_R8, UNSPOOL_R9

/* Words of a struct user_regs_struct. */
enum { USER_REGS_RESULT = 10, USER_REGS_CALL = 15, USER_REGS_COUNT = 27 };

/* Calls that older headers lack. */
enum {
    CALL_PREADV2 = 327,
    CALL_PWRITEV2 = 328,
    CALL_IO_PGETEVENTS = 333,
    CALL_IO_URING_ENTER = 426,
    CALL_PIDFD_OPEN = 434,
    CALL_PIDFD_GETFD = 438,
    CALL_EPOLL_PWAIT2 = 441
};
