#include "machine.h"
#include "output.h"
#include "rounds.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

struct settings settings = {.effort = 1};

static const char help[] =
    "Usage: unspool-bench [OPTION...] [ROW...] [-- COMMAND...]\n"
    "Measures unspool beside its peers, and fails if their frames differ.\n"
    "\n"
    "A ROW is a name, the first words of names (depth, malloc), or a shell pattern.\n"
    "With none, every row runs. A COMMAND is the real program of the *-command rows.\n"
    "\n"
    "  --quick              the main rows, briefly, in a short table\n"
    "  --json               print JSON, not a table\n"
    "  --list               name the rows, and stop\n"
    "  --effort FACTOR      scale each row's time budget (default 1)\n"
    "  --library NAME=FILE  add a column for another build of libunspool.so\n"
    "  --peers FOLDER       take peer libraries from there, not from the system\n"
    "  --twin PROGRAM       the COMMAND's program built with frame pointers, as a floor\n"
    "  --help               print this, and stop\n";

static const char *absolute(const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        die("%s: %s", path, strerror(errno));
    return text("%s", real);
}

static void add_build(const char *argument)
{
    const char *equals = strchr(argument, '=');
    if (!equals || equals == argument)
        die("--library takes NAME=FILE, not '%s'", argument);
    if (settings.build_count == MAX_BUILDS)
        die("--library may be given at most %d times", MAX_BUILDS);
    settings.builds[settings.build_count++] =
        (struct build){text("%.*s", (int)(equals - argument), argument), absolute(equals + 1)};
}

static double parse_effort(const char *argument)
{
    char *end;
    double effort = strtod(argument, &end);
    if (end == argument || *end || !(effort >= 0))
        die("--effort takes a number from 0 up, not '%s'", argument);
    return effort;
}

static void list_rows(void)
{
    for (int i = 0; i < row_count; i++)
        printf("%-26s %s\n", rows[i].name, rows[i].summary);
}

static const struct output *parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"quick", no_argument, NULL, 'q'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"effort", required_argument, NULL, 'e'},
                                            {"library", required_argument, NULL, 'b'},
                                            {"peers", required_argument, NULL, 'p'},
                                            {"twin", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const struct output *output = &table_output;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'q':
            settings.quick = true;
            break;
        case 'j':
            output = &json_output;
            break;
        case 'e':
            settings.effort = parse_effort(optarg);
            break;
        case 'b':
            add_build(optarg);
            break;
        case 'p':
            settings.peer_folder = absolute(optarg);
            break;
        case 't':
            if (!settings.command)
                die("--twin needs a command after --");
            settings.twin = absolute(optarg);
            break;
        case 'l':
            list_rows();
            exit(0);
        case 'h':
            fputs(help, stdout);
            exit(0);
        default:
            die("see --help");
        }
    }
    if (settings.quick)
        settings.effort /= 10;
    return output;
}

/* Cuts the command off, and returns how many words are left. */
static int take_command(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") != 0)
            continue;
        if (i + 1 == argc)
            die("a command must follow --");
        settings.command = argv + i + 1;
        return i;
    }
    return argc;
}

/* A command displaces the rows that cannot take it. */
static bool can_run(const struct row *row)
{
    return (row->program == PROGRAM_COMMAND) == (settings.command != NULL);
}

static int choose_rows(bool *chosen, char **patterns, int pattern_count)
{
    for (int p = 0; p < pattern_count; p++) {
        bool known = false, found = false;
        for (int i = 0; i < row_count; i++) {
            if (fnmatch(patterns[p], rows[i].name, 0) &&
                fnmatch(text("%s-*", patterns[p]), rows[i].name, 0))
                continue;
            known = true;
            if (can_run(&rows[i]))
                chosen[i] = found = true;
        }
        if (!known)
            die("no row is called '%s': see --list", patterns[p]);
        if (!found)
            die("'%s' %s", patterns[p],
                settings.command ? "takes no command" : "needs a command after --");
    }
    int count = 0;
    for (int i = 0; i < row_count; i++) {
        if (!pattern_count)
            chosen[i] = can_run(&rows[i]) && (rows[i].quick || !settings.quick);
        count += chosen[i];
    }
    return count;
}

static bool run_row(const struct row *row, const struct output *output)
{
    static struct result result;
    result = (struct result){.row = row};
    row->run(&result);
    progress_clear();
    output->row(&result);
    fflush(stdout);
    if (result.failed)
        fprintf(stderr, "unspool-bench: %s: %s\n", row->name, result.failed);
    return !result.failed;
}

int main(int argc, char **argv)
{
    argc = take_command(argc, argv);
    const struct output *output = parse_options(argc, argv);
    bool chosen[row_count];
    memset(chosen, 0, sizeof chosen);
    int count = choose_rows(chosen, argv + optind, argc - optind);

    system_start();
    machine_measure();
    output->begin();
    fflush(stdout);
    bool passed = true;
    for (int i = 0, number = 0; i < row_count; i++) {
        if (chosen[i]) {
            progress_row(&rows[i], ++number, count);
            passed &= run_row(&rows[i], output);
        }
    }
    output->end();
    if (fflush(stdout) || ferror(stdout))
        die("cannot write the results");
    return passed ? 0 : 1;
}
