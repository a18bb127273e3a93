/* The stack of a live thread, taken with the least disturbance that will do. */
#pragma once
#include "remote/space.h"

/* As unspool_space_capture and unspool_space_trace, with arguments that have been checked. */
int usp_capture_snapshot(const struct unspool_space *space, int tid, unsigned options, void *buffer,
                         size_t size, struct unspool_state *snapshot);
int usp_capture_trace(const struct unspool_space *space, int tid, unsigned options, uint64_t *ips,
                      uint8_t *flags, int max, enum unspool_end *end);
