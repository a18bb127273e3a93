/* The calls that unwind from their caller. */
#include "local/entry.h"

/* Debian's libunwind has a second name for each call. */
.macro ENTRY name, function, place
    CAPTURING _Unwind_\name, \function, \place
    .globl __libunwind_Unwind_\name
    .type __libunwind_Unwind_\name, @function
    .set __libunwind_Unwind_\name, _Unwind_\name
.endm

ENTRY RaiseException, usp_exceptions_raise, 2
ENTRY Resume, usp_exceptions_resume, 2
ENTRY Resume_or_Rethrow, usp_exceptions_rethrow, 2
ENTRY ForcedUnwind, usp_exceptions_force, 4
ENTRY Backtrace, usp_exceptions_backtrace, 3
