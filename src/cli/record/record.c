/* unspool record: samples a command or a running process, and writes its profile. */
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/writer.h"
#include "cli/record/outside/access.h"
#include "cli/record/program.h"
#include "cli/record/summary.h"
#include "common/compiler.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char record_help[] =
    "Usage: unspool record [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "       unspool record [OPTION...] -p PID[,PID...]\n"
    "Samples the stacks of a command or a running process, and of all that it starts, and draws\n"
    "a flame graph. It needs no rebuild or frame pointers.\n"
    "\n"
    "  -p, --pid PID        sample a running process and its children, until it ends or Ctrl-C\n"
    "      --duration TIME  stop sampling after this many seconds\n"
    "      --wall           sample threads that wait too, by wall time instead of CPU time\n"
    "      --wait-children  go on while children outlive the command, as a daemon's do\n"
    "      --sampler WHICH  preload; or outside, which is perf where allowed and else ptrace;\n"
    "                       by default, the one that suits each program\n"
    "  -F, --frequency HZ   samples per second of each thread's time (default 200)\n"
    "  -o, --output FILE    where to write; - is standard output (default unspool.svg)\n"
    "      --format FORMAT  svg, folded, pprof or tree; by default it follows the file's\n"
    "                       ending: .svg, .folded, .pb or .txt\n"
    "      --order ORDER    caller (roots first, the default) or callee (leaves first)\n"
    "\n" DETAILS_HELP;

enum { DEFAULT_FREQUENCY = 200, HIGHEST_FREQUENCY = 100000, LONGEST_DURATION = 1000000000 };

static long parse_frequency(const char *text)
{
    char *end;
    long frequency = strtol(text, &end, 10);
    if (*end || frequency < 1 || frequency > HIGHEST_FREQUENCY)
        die_usage("-F takes a whole number from 1 to %d, not '%s'", HIGHEST_FREQUENCY, text);
    return frequency;
}

static int64_t parse_duration(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= 0.001 && seconds <= LONGEST_DURATION))
        die_usage("--duration takes a number of seconds, such as 30 or 0.5, not '%s'", text);
    return (int64_t)(seconds * SECOND);
}

static void parse_pids(const char *text, struct ids *pids)
{
    for (char *end = NULL; !end || *end;) {
        long pid = strtol(end ? end + 1 : text, &end, 10);
        if (pid < 1 || pid > INT_MAX || (*end && *end != ','))
            die_usage("-p takes process ids, separated by commas, not '%s'", text);
        ids_add(pids, (int)pid);
    }
}

static void parse_sampler(const char *text, struct request *request)
{
    static const char *const names[] = {[0] = "preload",
                                        [MAY_PERF] = "perf",
                                        [MAY_PTRACE] = "ptrace",
                                        [MAY_PERF | MAY_PTRACE] = "outside"};
    for (request->ways = 0; strcmp(text, names[request->ways]) != 0;)
        if (++request->ways == COUNT_OF(names))
            die_usage("--sampler takes preload, outside, perf or ptrace, not '%s'", text);
    request->may_preload = !request->ways;
}

static char *join(char **words)
{
    size_t size = 0;
    for (char **word = words; *word; word++)
        size += strlen(*word) + 1;
    char *text = xcalloc(size, 1), *end = text;
    for (char **word = words; *word; word++)
        end = stpcpy(stpcpy(end, word == words ? "" : " "), *word);
    return text;
}

/* The id of a thread stands for its process. */
static int check_process(int pid)
{
    struct status status;
    unspool_space *space = NULL;
    if (access("/proc/self", F_OK))
        die("cannot sample process %d without /proc; mount it first", pid);
    if (getpgid(pid) < 0 && errno == ESRCH)
        die("there is no process %d; find its id with ps or pgrep", pid);
    if (!procs_status(pid, pid, &status))
        die("/proc hides process %d; run as its user, with this pid namespace's /proc", pid);
    if (status.process == getpid())
        die("process %d is this command itself; pick another", pid);
    int error = unspool_space_open_pid(pid, &space);
    if (error == -ESRCH)
        die("process %d is a kernel thread or has exited, so it has no stack; pick another", pid);
    if (error == -UNSPOOL_EFOREIGN)
        die("process %d is not a 64-bit program of this machine; " USE_PERF_ALONE, pid);
    if (!error)
        unspool_space_free(space);
    return status.process;
}

static char *title_of_processes(const struct ids *pids)
{
    char name[NAME_MAX + 1] = "";
    procs_program(pids->list[0], name, sizeof name);
    return xformat("%s (process %d%s)", name, pids->list[0], pids->count > 1 ? " and others" : "");
}

/* Returns the frequency. */
static long parse(int argc, char **argv, struct request *request, struct writer *writer)
{
    enum { OPTION_DURATION = OPTION_AFTER_WRITER, OPTION_WALL, OPTION_CHILDREN, OPTION_SAMPLER };
    static const struct option options[] = {{"frequency", required_argument, NULL, 'F'},
                                            {"pid", required_argument, NULL, 'p'},
                                            {"duration", required_argument, NULL, OPTION_DURATION},
                                            {"wall", no_argument, NULL, OPTION_WALL},
                                            {"wait-children", no_argument, NULL, OPTION_CHILDREN},
                                            {"sampler", required_argument, NULL, OPTION_SAMPLER},
                                            WRITER_OPTIONS,
                                            {0}};
    long frequency = DEFAULT_FREQUENCY;
    *request = (struct request){.may_preload = true, .ways = MAY_PERF | MAY_PTRACE};
    for (int option; (option = options_next(argc, argv, "+F:o:p:", options)) != -1;) {
        if (option == 'F')
            frequency = parse_frequency(optarg);
        else if (option == 'p')
            parse_pids(optarg, &request->pids);
        else if (option == OPTION_DURATION)
            request->duration = parse_duration(optarg);
        else if (option == OPTION_WALL)
            request->is_wall = true;
        else if (option == OPTION_CHILDREN)
            request->waits_for_children = true;
        else if (option == OPTION_SAMPLER)
            parse_sampler(optarg, request);
        else
            writer_option(writer, option, optarg);
    }
    request->command = optind < argc ? argv + optind : NULL;
    if (!request->command && !request->pids.count)
        die_usage("no command to record, and no -p");
    if (request->command && request->pids.count)
        die_usage("give -p or a command, not both; --duration sets how long to sample");
    request->may_preload &= request->command && !request->is_wall;
    if (!request->may_preload && !request->ways)
        die_usage("-p and --wall sample from outside, so they cannot take --sampler preload");
    return frequency;
}

int record_main(int argc, char **argv)
{
    struct request request;
    struct writer writer = {0};
    long frequency = parse(argc, argv, &request, &writer);
    for (size_t i = 0; i < request.pids.count; i++)
        request.pids.list[i] = check_process(request.pids.list[i]);
    writer_prepare(&writer, "svg", "unspool");

    char *title = request.command ? join(request.command) : title_of_processes(&request.pids);
    struct session session = {.request = &request,
                              .profile = {.title = title, .details = writer.details}};
    profile_add_event(&session.profile, request.is_wall ? "wall" : "cpu", true, SECOND / frequency);
    request.names_threads = writer.details & DETAIL_THREADS || writer.format->write == write_pprof;
    debuginfo_search("");
    session_run(&session);

    bool has_profile = session.job.way != WAY_NONE || session.inside.receiver.channel->programs;
    if (has_profile)
        writer_write(&writer, &session.profile);
    else
        free(writer.output.target);
    print_session(&session, writer.output.name, has_profile);
    profile_free(&session.profile);
    free(request.pids.list);
    free(title);

    while (session.child.pid)
        child_wait(&session.child, SECOND);
    return child_finish(&session.child);
}
