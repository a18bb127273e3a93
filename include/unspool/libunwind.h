/* libunwind's interface, as unspool provides it. SPDX-License-Identifier: MIT
 *
 * UNW_LOCAL_ONLY, defined first, selects names such as _ULx86_64_step in place of _Ux86_64_step.
 * Here both name the same code. */
#ifndef UNSPOOL_LIBUNWIND_H
#define UNSPOOL_LIBUNWIND_H

#if defined(__x86_64__) && !defined(__ILP32__)
#include "libunwind-x86_64.h"
#elif defined(__aarch64__) && !defined(__ILP32__)
#include "libunwind-aarch64.h"
#else
#error "unspool supports x86_64 and aarch64 only"
#endif

#endif
