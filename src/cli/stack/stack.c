/* unspool stack: prints every thread of a live process or a core. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/perf_map.h"
#include "cli/stack/print.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

const char stack_help[] =
    "Usage: unspool stack [OPTION...] PID\n"
    "       unspool stack [OPTION...] --core FILE\n"
    "Prints the stack of every thread of a running process, or of a core file.\n"
    "\n"
    "  --core FILE    read a core file\n"
    "  --exe FILE     the core's program, if it has moved\n"
    "  --sysroot DIR  look for the core's files under DIR first\n"
    "  --json         print one JSON object\n"
    "  --no-lines     leave out source lines and inlined functions\n"
    "  --no-fold      print every frame of a deep stack\n"
    "  -h, --help     show this\n";

static int parse_pid(const char *text)
{
    char *end;
    errno = 0;
    long pid = strtol(text, &end, 10);
    if (errno || *end || pid <= 0 || pid > INT_MAX)
        die_usage("'%s' is not a process id; a core file goes after --core", text);
    return (int)pid;
}

int stack_main(int argc, char **argv)
{
    enum { CORE = 256, EXE, SYSROOT, JSON, NO_LINES, NO_FOLD };
    static const struct option words[] = {{"core", required_argument, NULL, CORE},
                                          {"exe", required_argument, NULL, EXE},
                                          {"sysroot", required_argument, NULL, SYSROOT},
                                          {"json", no_argument, NULL, JSON},
                                          {"no-lines", no_argument, NULL, NO_LINES},
                                          {"no-fold", no_argument, NULL, NO_FOLD},
                                          {0}};
    const char *core = NULL, *program = NULL, *root = NULL;
    struct namer namer = {.wants_lines = true};
    bool is_json = false, folds = true;
    for (int option; (option = options_next(argc, argv, "", words)) != -1;) {
        core = option == CORE ? optarg : core;
        program = option == EXE ? optarg : program;
        root = option == SYSROOT ? optarg : root;
        is_json |= option == JSON;
        namer.wants_lines &= option != NO_LINES;
        folds &= option != NO_FOLD;
    }
    if (argc - optind != !core)
        die_usage("give either one process id or --core FILE");
    if (!core && (program || root))
        die_usage("--exe and --sysroot go with --core: a process's files are found by themselves");

    struct threads threads = {0};
    int pid = core ? 0 : parse_pid(argv[optind]);
    debuginfo_search_under(root);
    if (core)
        threads_of_core(&threads, core, program, root);
    else
        threads_of_process(&threads, pid);
    namer.space = threads.space;
    struct perf_map_home home;
    if (!core)
        home = perf_map_find_home(threads.process.pid);
    perf_map_read(&namer.perf_map, threads.process.pid, core ? NULL : &home);
    namer_fetch(&namer, &threads);
    if (is_json)
        print_json(&namer, &threads);
    else
        print_text(&namer, &threads, folds);
    symlist_free(&namer.perf_map);
    threads_free(&threads);
    return 0;
}
