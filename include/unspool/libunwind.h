/* libunwind's interface, as unspool provides it. SPDX-License-Identifier: MIT
 *
 * UNW_LOCAL_ONLY, defined first, selects the _ULx86_64_ names in place of _Ux86_64_. Here both
 * name the same code. */
#ifndef UNSPOOL_LIBUNWIND_H
#define UNSPOOL_LIBUNWIND_H

#if !defined(__x86_64__) || defined(__ILP32__)
#error "unspool supports x86_64 only"
#endif

#include "libunwind-x86_64.h"

#endif
