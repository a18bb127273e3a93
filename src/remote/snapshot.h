/* The walk over a snapshot: registers, a copy of the stack, and perhaps a reader behind it. */
#pragma once
#include "remote/space.h"

/* As unspool_space_unwind, with arguments that have been checked. */
int usp_remote_unwind(const struct unspool_space *space, const struct unspool_snapshot *snapshot,
                      uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);

/* The same for unspool_space_unwind_precise. */
int usp_remote_unwind_precise(const struct unspool_space *space,
                              const struct unspool_snapshot *snapshot, uint64_t *ips,
                              uint8_t *flags, int max, enum unspool_end *end);
