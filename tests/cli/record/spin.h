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

/* It seldom reads the clock: on a busy machine that invites the scheduler to switch threads between
 * ticks, where no sample can be taken. */
__attribute__((always_inline)) static inline int spin(int milliseconds)
{
    volatile unsigned count = 0;
    int64_t start = cpu_microseconds(), used = 0, done = 0, wanted = 1000 * milliseconds;
    while (used < wanted) {
        int64_t turns = 10000 + done * (wanted - used) / (used + 1) / 4;
        turns = turns > 4 * done + 10000 ? 4 * done + 10000 : turns;
        for (int64_t i = 0; i < turns; i++)
            count++;
        done += turns;
        used = cpu_microseconds() - start;
    }
    return count != 0;
}
