/* The few primitives that need the instructions of the machine that we run on. */
#pragma once

#if defined(__x86_64__)
#include "common/host_x86_64.h"
#else
#error "unspool does not run on this machine"
#endif
