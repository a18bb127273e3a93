/* The stacks that have ids. Two are the same if they have the same addresses, flags and end, and
 * each address lies in the same segment. Safe anywhere. */
#pragma once
#include "ids/segments.h"
#include "local/trace.h"

enum { STACK_CHILDREN = 4 };

struct stack {
    /* The latest state of the loader in which its segments were found current; or STACK_LASTS. */
    _Atomic uint64_t seen_in;
    _Atomic stored_t children[STACK_CHILDREN];
    uint32_t hash;
    int32_t id;
    uint16_t count;
    uint8_t end;
    bool has_flags;
    stored_t segments; /* one for each frame, unless all are permanent */
    uint64_t ips[];    /* and then a byte of flags for each, unless all are 0 */
};

/* As unspool_stack_id. */
int32_t usp_stack_id(const ucontext_t *context, int skip, int max, const struct caller *caller);

/* Null if no stack has that id. */
const struct stack *usp_stack_by_id(int32_t id);

/* Null if all are 0. */
static inline const uint8_t *stack_flags(const struct stack *stack)
{
    return stack->has_flags ? (const uint8_t *)(stack->ips + stack->count) : NULL;
}

static inline segment_t stack_segment(const struct stack *stack, int frame)
{
    return stack->segments ? ((const segment_t *)store_at(stack->segments))[frame]
                           : SEGMENT_PERMANENT;
}

/* UNSPOOL_STAT_STACKS or UNSPOOL_STAT_STACK_BYTES; otherwise -EINVAL. */
int64_t usp_stacks_stat(enum unspool_stat which);
