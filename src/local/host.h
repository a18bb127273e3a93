/* The machine of this process, bound at compile time. */
#pragma once

#if defined(__x86_64__)
#include "x86_64/native.h"
#elif defined(__aarch64__)
#include "aarch64/native.h"
#endif
