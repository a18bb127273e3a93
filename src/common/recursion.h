/* Finding the recursion in a stack, so that it can be shown once. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* `length` frames, which come `times` times in a row. */
struct recursion {
    size_t length, times;
};

/* The longest recursion that starts at the first frame; {1, 1} if there is none worth folding. */
static inline struct recursion recursion_at(const uint64_t *frames, size_t count)
{
    enum { LENGTH_MAX = 64, TIMES_MIN = 3, FRAMES_MIN = 10 };
    struct recursion best = {1, 1};
    for (size_t length = 1; length <= LENGTH_MAX && length * TIMES_MIN <= count; length++) {
        if (best.times > 1 && length % best.length == 0 && 2 * length <= best.length * best.times)
            continue; /* the same recursion, taken several turns at a time */
        size_t end = length;
        while (end < count && frames[end] == frames[end - length])
            end++;
        size_t times = end / length;
        if (times >= TIMES_MIN && times * length >= FRAMES_MIN &&
            times * length > best.times * best.length)
            best = (struct recursion){length, times};
    }
    return best;
}
