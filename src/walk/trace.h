/* The fast trace: a whole stack in one call, in strides, with single steps between them. */
#pragma once
#include "walk/stride.h"

/* Where a trace puts its frames. `flags` may be null. */
struct trace_buffer {
    uint64_t *ips;
    uint8_t *flags;
    int max;
    int count;
};

/* Stores the frames from `walk`'s on, and says why there are no more. `walk` is used up. */
enum unspool_end usp_trace(struct walk *walk, struct trace_buffer *buffer);

/* As usp_trace, for a trace that is under way. `walk` is at the frame stored in first[0]. If the
 * stride has stored more than that one, it says where the trace stands. The last frames' flags are
 * left to the caller. */
enum unspool_end usp_trace_resume(struct walk *walk, struct stride *stride, const uint64_t *first);

/* Strides, and leaps, for as long as it can, in the mode that the stride's fields call for. */
enum unspool_end usp_trace_stride(struct stride *stride);
