#include "x86_64/entry.h"

CAPTURING unspool_backtrace, usp_local_backtrace, %rdx
CAPTURING unspool_trace, usp_local_trace
