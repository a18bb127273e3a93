/* As much of libunwind's ABI as the benchmark calls, so that it builds without those headers. */
#ifndef BENCH_UNW_H
#define BENCH_UNW_H

#include <stdint.h>

enum {
    UNW_IP = 16,
    UNW_CACHE_GLOBAL = 1,
    UNW_CACHE_PER_THREAD = 2,
    UNW_ENOINFO = 10,
    UNW_EINVAL = 8
};

struct unw_cursor {
    uint64_t opaque[127];
};

typedef int unw_step_fn(struct unw_cursor *cursor);
typedef int unw_get_reg_fn(struct unw_cursor *cursor, int number, uint64_t *value);

#endif
