/* The frame pointer of a sleeping thread, which /proc does not show. */
#pragma once
#include "remote/space.h"

/* Takes the `count` addresses of a walk from `registers` that ended for lack of a register. If the
 * last function's code tells the size of its frame, adds the frame pointer that follows from it. */
bool usp_frame_pointer_infer(const struct unspool_space *space, struct unspool_state *registers,
                             const uint64_t *ips, int count);
