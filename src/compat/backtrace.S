/* The calls that trace from their caller: no frame of ours may show. */
#include "local/entry.h"

CAPTURING unw_backtrace, usp_local_backtrace, 3
CAPTURING unw_backtrace2, usp_compat_backtrace2, 5

/* A program that links the library gets this one in place of the C library's. */
    .weak backtrace
    .type backtrace, @function
    .set backtrace, unw_backtrace
