/* Work that is measured in CPU time, so that a test knows how many samples it is worth. */
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A frame that the compiler neither inlines nor renames; use its result, or it may be a jump. */
#define FRAME __attribute__((noinline, used))

#define REQUIRE(condition) ((condition) ? (void)0 : unmet(#condition, __LINE__))

static inline _Noreturn void unmet(const char *condition, int line)
{
    fprintf(stderr, "line %d: not true: %s\n", line, condition);
    exit(99);
}

static inline int64_t cpu_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

__attribute__((always_inline)) static inline int spin(int milliseconds)
{
    volatile int turns = 0;
    for (int64_t end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;)
        for (int i = 0; i < 10000; i++)
            turns = i;
    return turns;
}
