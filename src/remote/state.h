/* A thread's registers, as unspool.h shows them. */
#pragma once
#include "walk/arch.h"

/* Whether the caller's struct has every field of its first release. */
static inline bool state_is_whole(const struct unspool_state *state)
{
    return state && state->size >= offsetof(struct unspool_state, stack_address) + sizeof(uint64_t);
}

/* From those registers of a walk that have a bit in `known`. It has no stack. */
struct unspool_state usp_state_of(const struct arch *arch, const uint64_t *regs, uint64_t known);

/* Fills in the caller's struct, which may come from a newer header. */
void usp_state_hand_over(const struct unspool_state *from, struct unspool_state *to);
