/* What the commands' option parsing has in common. */
#pragma once
#include "cli/message.h"

#include <getopt.h>

/* Names the running command, for its --help and its usage errors. */
void options_begin(const char *command, const char *help);

/* As getopt_long, but it answers -h and --help itself and dies of a bad option. Start `letters`
 * with '+' to stop at the first operand. */
int options_next(int argc, char **argv, const char *letters, const struct option *words);

/* Says what is wrong with the command line and where help is, then exits with status 2. */
_Noreturn void die_usage(const char *format, ...) PRINTF_LIKE(2);
