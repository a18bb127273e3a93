/* The machine of this process, bound at compile time. Its folder also supplies context_offset and
 * context_is_unfetched, for a ucontext_t. */
#pragma once

#if defined(__x86_64__)
#include "x86_64/arch.h"
#include "x86_64/landing.h"
#define HOST (&arch_x86_64)
#endif
