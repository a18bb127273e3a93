/* For a process that runs on x86_64. */
#pragma once
#include "x86_64/arch.h"
#include "x86_64/landing.h"

#define HOST (&arch_x86_64)

/* Any register of a walk, from a ucontext_t, which may be null. */
static inline bool context_read(const void *context, unsigned reg, uint64_t *value)
{
    if (context)
        *value = peek((uintptr_t)context + context_offset(reg));
    return context;
}
