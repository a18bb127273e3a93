#include "cli/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *command_name;
static const char *command_help;

void options_begin(const char *command, const char *help)
{
    command_name = command;
    command_help = help;
}

void die_usage(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (command_name)
        notice("%s; see 'unspool %s --help'", text, command_name);
    else
        notice("%s; see 'unspool --help'", text);
    exit(2);
}

int options_next(int argc, char **argv, const char *letters, const struct option *words)
{
    /* A leading colon silences getopt, and tells a missing value from an unknown option. */
    char quiet[64];
    int plus = letters[0] == '+';
    snprintf(quiet, sizeof quiet, "%s:%s", plus ? "+" : "", letters + plus);

    int before = optind;
    int option = getopt_long(argc, argv, quiet, words, NULL);
    if (option == ':')
        die_usage("option '%s' needs a value", argv[optind - 1]);
    if (option != '?')
        return option;

    const char *word = argv[optind - 1];
    int is_long = optind != before && strncmp(word, "--", 2) == 0;
    if (is_long ? strcmp(word, "--help") == 0 : optopt == 'h') {
        fputs(command_help, stdout);
        flush_stdout();
        exit(0);
    }
    if (is_long)
        die_usage("unknown option '%s'", word);
    die_usage("unknown option '-%c'", optopt);
}
