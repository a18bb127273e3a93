#include "local/entry.h"

CAPTURING unspool_backtrace, usp_local_backtrace, 3
CAPTURING unspool_trace, usp_local_trace, 7
CAPTURING unspool_stack_id, usp_stack_id, 4
CAPTURING unspool_print, usp_print, 3
