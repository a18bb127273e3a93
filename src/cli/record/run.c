/* unspool run: a program on the drop-in libunwind. */
#include "cli/alloc.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/record/preload.h"
#include "cli/record/program.h"
#include "common/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

const char run_help[] =
    "Usage: unspool run [--exceptions] [--] COMMAND [ARGUMENT...]\n"
    "Runs a command, and all that it starts, with unspool's libunwind in\n"
    "place of the system's. Nothing needs to be rebuilt.\n"
    "\n"
    "  --exceptions   also unwind C++ exceptions and Rust panics with unspool\n";

#if defined(__x86_64__)
#define GENERIC_LIBRARY "libunwind-x86_64.so.8"
#elif defined(__aarch64__)
#define GENERIC_LIBRARY "libunwind-aarch64.so.8"
#endif

static const char *const libraries[] = {"libunwind.so.8", GENERIC_LIBRARY, "libunwind-ptrace.so.0",
                                        "libunwind-coredump.so.0"};
enum { LIBRARY_COUNT = COUNT_OF(libraries) };

/* A line of the loader's list is "\tNAME => PATH (ADDRESS)". */
static bool names_another_copy(char *line, const char *folder)
{
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    if (!arrow || !address || address < arrow + 5)
        return false;
    *arrow = address[-1] = '\0';
    for (int i = 0; i < LIBRARY_COUNT; i++) {
        if (strcmp(line + 1, libraries[i]) != 0)
            continue;
        struct stat ours, chosen;
        char *path = xformat("%s/%s", folder, libraries[i]);
        bool differ = stat(path, &ours) == 0 && stat(arrow + 4, &chosen) == 0 &&
                      (ours.st_dev != chosen.st_dev || ours.st_ino != chosen.st_ino);
        free(path);
        return differ;
    }
    return false;
}

/* An RPATH, in the program or in any of its libraries, is searched before LD_LIBRARY_PATH. Only
 * the loader knows the outcome, so it is asked. */
static bool is_overruled(const struct program *program, const char *folder)
{
    char path[PATH_MAX];
    int ends[2];
    if (!program->loader[0] || !realpath(program->path, path) || pipe2(ends, O_CLOEXEC) != 0)
        return false;

    pid_t pid;
    char *argv[] = {(char *)program->loader, "--list", path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    bool started = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    bool overruled = false;
    char line[2 * PATH_MAX];
    FILE *list = fdopen(ends[0], "r");
    if (!list)
        die("out of memory");
    while (fgets(line, sizeof line, list))
        overruled |= names_another_copy(line, folder);
    fclose(list);
    if (started)
        waitpid(pid, NULL, 0);
    return overruled;
}

/* Otherwise AddressSanitizer refuses to start behind a preloaded library. */
static void reassure_sanitizer(void)
{
    const char *old = getenv("ASAN_OPTIONS");
    char *options = xformat("verify_asan_link_order=0:%s", old ? old : "");
    setenv("ASAN_OPTIONS", options, 1);
    free(options);
}

/* A preloaded library is used whatever the search would find. It also enters programs that never
 * asked for it, and replaces their backtrace(3), so this is done only when it must be. */
static void preload_all(const char *folder)
{
    for (int i = 0; i < LIBRARY_COUNT; i++) {
        char *path = xformat("%s/%s", folder, libraries[i]);
        if (access(path, R_OK) == 0)
            preload_library(path);
        free(path);
    }
    reassure_sanitizer();
}

static void preload_exceptions(void)
{
    char *path = find_exceptions();
    preload_library(path);
    free(path);
    reassure_sanitizer();
}

int run_main(int argc, char **argv)
{
    static const struct option options[] = {{"exceptions", no_argument, NULL, 'e'}, {0}};
    bool takes_exceptions = false;
    while (options_next(argc, argv, "+", options) != -1)
        takes_exceptions = true;
    if (optind == argc)
        die_usage("no command to run");

    char **command = argv + optind;
    char *folder = find_drop_in_folder();
    struct program program;
    program_examine(command[0], &program);
    if (program.obstacle)
        warning("%s %s, so its %s cannot be replaced", program.path, program.obstacle,
                takes_exceptions ? "unwinder" : "libunwind");
    if (!program.foreign)
        search_folder_first(folder);
    if (!program.obstacle && is_overruled(&program, folder))
        preload_all(folder);
    if (takes_exceptions && !program.foreign)
        preload_exceptions();
    free(folder);
    execvp(command[0], command);
    program_failed(command[0], errno);
}
