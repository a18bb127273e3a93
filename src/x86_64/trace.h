/* The fast trace: a whole stack in one call, tracking only rip, rsp and rbp. */
#pragma once
#include "x86_64/walk.h"

/* Where a trace puts its frames. `flags` may be null. */
struct trace_buffer {
    uint64_t *ips;
    uint8_t *flags;
    int max;
    int count;
};

/* Appends the frames from `walk`'s on, and says why there are no more. `walk` is used up. */
enum unspool_end usp_trace(struct walk *walk, struct trace_buffer *buffer);
