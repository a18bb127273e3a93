/* Times, in nanoseconds. */
#pragma once
#include <stdint.h>
#include <time.h>

enum { MILLISECOND = 1000000, SECOND = 1000000000 };

static inline int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

/* 0 for the clock of a process that is gone. */
static inline int64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return nanoseconds(time);
}
