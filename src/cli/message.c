#include "cli/message.h"
#include "cli/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool progress_shown;

void progress_clear(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

/* Allocates nothing, since it also reports that memory ran out. */
PRINTF_LIKE(0) static void say(const char *format, va_list arguments, const char *prefix)
{
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    progress_clear();
    fprintf(stderr, "unspool: %s", prefix);
    put_text(stderr, text);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "");
    va_end(arguments);
    fputc('\n', stderr);
}

void warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "warning: ");
    va_end(arguments);
    fputc('\n', stderr);
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "");
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

void progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "");
    va_end(arguments);
    progress_shown = true;
}

void flush_stdout(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die("cannot write to standard output: %s", strerror(errno));
}
