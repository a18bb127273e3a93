/* A sampler's usual case: the way from a signal frame into the stack that it interrupted, without a
 * walk. Safe anywhere. */
#pragma once
#include <ucontext.h>

#include "local/host.h"
#include "walk/stride.h"

static inline uint64_t context_reg(const ucontext_t *context, unsigned reg)
{
    return peek((uintptr_t)context + context_offset(reg));
}

static inline bool context_faulted_at_pc(const ucontext_t *context)
{
    return context_is_unfetched((const uint64_t *)context + CONTEXT_FAULT / 8,
                                context_reg(context, HOST->pc));
}

/* The `leap` of a local stride. */
bool usp_leap(struct stride *stride, enum unspool_end *end);

/* The same from any context. The stride's `sp` and `last_slot` say what stack we run on. */
bool usp_leap_from(struct stride *stride, const ucontext_t *context, enum unspool_end *end);

/* Prefetches what every sample needs. A leap does so unless its trace has. */
void usp_leap_warm_up(void);
