/* The unspool command: picks a subcommand. */
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/options.h"
#include "config.h"

#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *help;
    const char *summary;
} commands[] = {
    {"stack", stack_main, stack_help, "print the stacks of a running process or a core file"},
    {"record", record_main, record_help, "profile a command, and draw its flame graph"},
    {"report", report_main, report_help, "unwind a recording made by perf, and write its profile"},
    {"lookup", lookup_main, lookup_help, "print the functions and source lines at addresses"},
    {"run", run_main, run_help, "run a command on the drop-in libunwind"},
    {NULL, NULL, NULL, NULL},
};

static void print_help(void)
{
    puts("Usage: unspool COMMAND [ARGUMENT...]\n"
         "Unwinds the stacks of Linux programs on x86_64 and aarch64.\n");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-8s %s\n", command->name, command->summary);
    puts("\n  -h, --help     show this, or after a command, its options\n"
         "  -V, --version  show the version");
}

static const struct command *find_command(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    die_usage("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        die_usage("no command given");
    const char *word = argv[1];
    int status = 0;
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts(PACKAGE_STRING);
    } else if (strcmp(word, "help") == 0 && argc > 2) {
        fputs(find_command(argv[2])->help, stdout);
    } else if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 ||
               strcmp(word, "-h") == 0) {
        print_help();
    } else {
        const struct command *command = find_command(word);
        options_begin(command->name, command->help);
        status = command->main(argc - 1, argv + 1);
    }
    flush_stdout();
    return status;
}
