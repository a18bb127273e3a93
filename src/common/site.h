/* The address by which a frame of a trace is named. */
#pragma once
#include <stdint.h>
#include <unspool.h>

#include "common/compiler.h"

/* A return address stands for the call before it. But the frame before an interrupted one is the
 * signal's trampoline, whose first byte follows no call. `flags` may be null if all are 0. */
static inline uint64_t trace_site(const uint64_t *ips, const uint8_t *flags, int count, int frame)
{
    uint8_t both = flags ? flags[frame] | flags[MIN(frame + 1, count - 1)] : 0;
    return ips[frame] - !(both & UNSPOOL_FRAME_EXACT);
}
