/* How a live process makes system calls: as we do. */
#pragma once

#if defined(__x86_64__)
#include "x86_64/syscall.h"
#elif defined(__aarch64__)
#include "aarch64/syscall.h"
#endif

/* Calls that older headers lack, and whose numbers all machines share. */
enum {
    CALL_IO_URING_ENTER = 426,
    CALL_PIDFD_OPEN = 434,
    CALL_PIDFD_GETFD = 438,
    CALL_EPOLL_PWAIT2 = 441
};
