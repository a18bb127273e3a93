/* Messages on stderr. Each is one line, whatever bytes its arguments hold. */
#pragma once

#define PRINTF_LIKE(first_argument) __attribute__((format(printf, 1, first_argument)))

/* "unspool: MESSAGE" */
void notice(const char *format, ...) PRINTF_LIKE(2);

/* "unspool: warning: MESSAGE" */
void warning(const char *format, ...) PRINTF_LIKE(2);

/* Prints "unspool: MESSAGE", then exits with status 1. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(2);

/* Shows a line on a terminal until the next message or progress line replaces it. */
void progress(const char *format, ...) PRINTF_LIKE(2);
void progress_clear(void);

/* Dies if anything printed to stdout was lost. */
void flush_stdout(void);
