/* The walk over a snapshot: registers, a copy of the stack, and perhaps a reader behind it. */
#pragma once
#include "remote/space.h"
#include "remote/state.h"

/* A view of a struct unspool_snapshot or a struct unspool_state. */
struct snapshot {
    const uint64_t *regs;
    uint64_t known;
    const void *stack;
    size_t stack_size;
    uint64_t stack_address;
};

#define SNAPSHOT_OF(from)                                                              \
    ((struct snapshot){(from)->regs, (from)->known, (from)->stack, (from)->stack_size, \
                       (from)->stack_address})

/* As unspool_space_unwind, with arguments that have been checked. */
int usp_remote_unwind(const struct unspool_space *space, const struct snapshot *snapshot,
                      uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);

/* The same for UNSPOOL_STATE_PRECISE. */
int usp_remote_unwind_precise(const struct unspool_space *space, const struct snapshot *snapshot,
                              uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);
