/* unspool report: the profile in a perf recording. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/perf/summary.h"
#include "cli/profile/debuginfo.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

const char report_help[] =
    "Usage: unspool report [OPTION...] [RECORDING]\n"
    "Unwinds the samples of a 'perf record' recording, and writes their profile.\n"
    "RECORDING is a file, or - for standard input. The default is standard input if that is a\n"
    "pipe and there is no perf.data, and otherwise perf.data.\n"
    "\n"
    "  -o, --output FILE  write to FILE instead of standard output\n"
    "  --format FORMAT    tree, folded, svg or pprof; by default as FILE ends (.txt, .folded,\n"
    "                     .svg, .pb), or else tree. A further .gz compresses it\n"
    "  --order ORDER      caller: from the root down (default); callee: from the leaf up\n"
    "  --event NAME       count the samples of this event alone\n"
    "  --symfs DIR        look for the recorded programs and libraries under DIR\n"
    "\n" DETAILS_HELP "\n"
    "Example:\n"
    "  perf record --call-graph dwarf -- make && unspool report -o make.svg\n";

static const char *default_input(void)
{
    struct stat status;
    bool piped = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
    return piped && access("perf.data", F_OK) != 0 ? "-" : "perf.data";
}

static int open_input(const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin && isatty(STDIN_FILENO))
        die("standard input is a terminal; pipe 'perf record -o -' into it, or name a file");
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        die("cannot open %s: %s; %s", path, strerror(errno),
            errno == EACCES
                ? "run as the user who recorded it"
                : "name a recording, or make one with 'perf record --call-graph dwarf'");
    return fd;
}

static void check_paths(int input, const char *output, const char *symfs)
{
    struct stat in, out;
    if (output && fstat(input, &in) == 0 && stat(output, &out) == 0 && S_ISREG(in.st_mode) &&
        in.st_dev == out.st_dev && in.st_ino == out.st_ino)
        die("%s is the recording itself; choose another file with -o", output);
    if (symfs && (stat(symfs, &in) != 0 || !S_ISDIR(in.st_mode)))
        die("%s is not a directory; give --symfs a copy of the recorded machine's root", symfs);
}

static void die_of_shrunk_file(int number)
{
    static const char text[] = "unspool: the recording, or a file that it names, shrank or could "
                               "not be read; run this again\n";
    (void)number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(1);
}

static void let_writer_finish(int number)
{
    (void)number;
}

/* In "perf record -o - | unspool report -", Ctrl-C is meant for perf. A second one is for us. */
static void outlive_first_interrupt(int input)
{
    struct stat status;
    struct sigaction action = {.sa_handler = let_writer_finish,
                               .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction former;
    if (fstat(input, &status) == 0 && S_ISFIFO(status.st_mode) &&
        sigaction(SIGINT, NULL, &former) == 0 && former.sa_handler == SIG_DFL)
        sigaction(SIGINT, &action, NULL);
}

int report_main(int argc, char **argv)
{
    enum { OPTION_EVENT = OPTION_AFTER_WRITER, OPTION_SYMFS };
    static const struct option words[] = {WRITER_OPTIONS,
                                          {"event", required_argument, NULL, OPTION_EVENT},
                                          {"symfs", required_argument, NULL, OPTION_SYMFS},
                                          {0}};
    struct writer writer = {0};
    const char *event = NULL, *symfs = NULL;
    for (int option; (option = options_next(argc, argv, "o:", words)) != -1;) {
        if (option == OPTION_EVENT)
            event = optarg;
        else if (option == OPTION_SYMFS)
            symfs = optarg;
        else
            writer_option(&writer, option, optarg);
    }
    if (argc - optind > 1)
        die_usage("one recording at a time, but '%s' is a second", argv[optind + 1]);

    const char *path = optind < argc ? argv[optind] : default_input();
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    int input = open_input(path);
    check_paths(input, writer.path, symfs);
    writer_prepare(&writer, "tree", NULL);
    debuginfo_search_under(symfs);
    outlive_first_interrupt(input);
    signal(SIGBUS, die_of_shrunk_file);

    struct replay *replay = replay_recording(input, symfs, event, writer.details);
    if (replay->recording.error)
        die("%s: %s", name, replay->recording.error);
    if (!replay->profile.title)
        replay->profile.title = name;
    writer_write(&writer, &replay->profile);
    print_summary(replay, &writer, name);
    replay_free(replay);
    return 0;
}
