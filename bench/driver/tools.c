/* Rows that time whole commands: libunwind's clients on the drop-in and on the system's library,
 * and the unspool command beside the tool that it stands in for. */
#include "machine.h"
#include "printed.h"
#include "rounds.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Ours, then the peer's. */
struct contest {
    struct command commands[2];
    struct command printers[2]; /* if any, they print the stacks that the commands stored */
    const char *stacks[2];      /* the file in which each leaves its stacks */
    enum format formats[2];
};

static void set_outputs(struct contest *contest, enum format ours, enum format theirs)
{
    for (int i = 0; i < 2; i++) {
        contest->commands[i].output = scratch_path(text("stdout%d", i));
        contest->stacks[i] = contest->commands[i].output;
        contest->formats[i] = i ? theirs : ours;
    }
}

static void contest_turn(struct result *result, struct cell *cell, int round, const void *context)
{
    const struct contest *contest = context;
    struct usage usage;
    if (result_run(result, cell, &contest->commands[cell - result->cells], &usage) &&
        result_prove_libunwind(result, cell))
        cell->cost[round] = usage.wall_seconds;
}

/* Two runs of a program are not quite alike, and the peers go wrong in code that has no unwind
 * tables: so a few stacks may differ, and are counted. */
static void compare_addresses(struct result *result, const struct printed *ours,
                              const struct printed *theirs)
{
    size_t most = ours->count > theirs->count ? ours->count : theirs->count;
    result->checked = printed_common(ours, theirs);
    size_t differing = most - result->checked;
    if (!most)
        result->failed = "no stacks were printed";
    else if (differing > most / 100)
        result->failed = text("frames are unequal in %zu of %zu stacks", differing, most);
    else if (differing)
        result_note(result, text("%zu of %zu stacks differ", differing, most));
}

static void compare_counts(struct result *result, const struct printed *ours,
                           const struct printed *theirs)
{
    const char *counts = text("whole stacks: unspool %zu of %zu, perf %zu of %zu", ours->whole,
                              ours->count, theirs->whole, theirs->count);
    if (!ours->count || ours->count != theirs->count || ours->whole < theirs->whole)
        result->failed = counts;
    else
        result_note(result, counts);
    if (result->row->run != run_report_inlines)
        return;
    /* perf also marks some functions that were not inlined, and gives up on some files. */
    counts = text("inlined frames: unspool %zu, perf %zu", ours->inlined, theirs->inlined);
    if (!theirs->inlined || 2 * ours->inlined < theirs->inlined)
        result->failed = counts;
    else
        result_note(result, counts);
}

static void run_contest(struct result *result, const struct contest *contest)
{
    result->unit = UNIT_WALL_SECONDS;
    run_rounds(result, contest_turn, contest);
    if (result->failed || !result->reference)
        return;
    for (int i = 0; i < 2; i++)
        if (contest->printers[i].argv.count &&
            !result_run(result, NULL, &contest->printers[i], NULL))
            return;
    struct printed ours = printed_read(contest->stacks[0], contest->formats[0]);
    struct printed theirs = printed_read(contest->stacks[1], contest->formats[1]);
    (contest->formats[0] == FORMAT_FOLDED ? compare_counts : compare_addresses)(result, &ours,
                                                                                &theirs);
    free(ours.hashes);
    free(theirs.hashes);
}

static void run_on_both_libraries(struct result *result, struct contest *contest)
{
    result_add(result, "unspool", METHOD_CLIENT, build_path("lib/unspool/libunwind.so.8"), true);
    result->reference = result_add(result, "libunwind", METHOD_CLIENT,
                                   peer_optional(result, PEER_LIBUNWIND), false);
    for (int i = 0; i < result->cell_count; i++)
        command_choose_libunwind(&contest->commands[i], result->cells[i].column.library);
    run_contest(result, contest);
}

static bool add_indexer(struct result *result, struct command *command)
{
    const char *path =
        COMPILED(result, "index", "g++", "-O2", "-g", build_path("bench/inputs/index.cc"));
    WORDS_ADD(&command->argv, path, settings.quick ? "5" : "100");
    return path;
}

/* Gives the recording's path, or null if the row cannot go on. */
static const char *record_with_perf(struct result *result)
{
    const char *perf = peer_required(result, PEER_PERF);
    const char *data = scratch_path(text("perf%d.data", result->row->program));
    if (!perf || !access(data, R_OK))
        return perf ? data : NULL;
    struct command command = {.unwitnessed = true};
    WORDS_ADD(&command.argv, perf, "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u",
              "--call-graph", "dwarf", "-o", data, "--");
    if (result->row->program == PROGRAM_INDEXER
            ? !add_indexer(result, &command)
            : !program_add(result, &command, settings.quick ? SIZE_SMALL : SIZE_LARGE))
        return NULL;
    progress_step("perf record");
    if (!command_run(&command).status)
        return data;
    unlink(data);
    result->skipped = text("perf cannot record here: %s", command_errors());
    return NULL;
}

static void add_perf_script(struct command *command, const char *data, bool inlines)
{
    WORDS_ADD(&command->argv, peer_path(PEER_PERF), "script", inlines ? "--inline" : "--no-inline",
              "-i", data);
}

void run_perf_script(struct result *result)
{
    struct contest contest = {0};
    const char *data = record_with_perf(result);
    if (!data)
        return;
    set_outputs(&contest, FORMAT_PERF_SCRIPT, FORMAT_PERF_SCRIPT);
    for (int i = 0; i < 2; i++)
        add_perf_script(&contest.commands[i], data, false);
    run_on_both_libraries(result, &contest);
}

void run_strace(struct result *result)
{
    struct contest contest = {0};
    if (!peer_required(result, PEER_STRACE))
        return;
    for (int i = 0; i < 2; i++) {
        contest.stacks[i] = scratch_path(text("strace%d", i));
        contest.formats[i] = FORMAT_STRACE;
        WORDS_ADD(&contest.commands[i].argv, peer_path(PEER_STRACE), "-k", "-o", contest.stacks[i],
                  "-E", "LD_PRELOAD", "-E", "LD_LIBRARY_PATH");
        if (!program_add(result, &contest.commands[i], SIZE_SMALL))
            return;
    }
    run_on_both_libraries(result, &contest);
}

void run_heap_profiler(struct result *result)
{
    struct contest contest = {0};
    if (!peer_required(result, PEER_TCMALLOC))
        return;
    for (int i = 0; i < 2; i++) {
        const char *prefix = scratch_path(text("heap%d", i));
        contest.stacks[i] = text("%s.0001.heap", prefix);
        contest.formats[i] = FORMAT_HEAP_PROFILE;
        contest.commands[i].preload = peer_path(PEER_TCMALLOC);
        WORDS_ADD(&contest.commands[i].env, text("HEAPPROFILE=%s", prefix));
        if (!program_add(result, &contest.commands[i], settings.quick ? SIZE_EMPTY : SIZE_MEDIUM))
            return;
    }
    run_on_both_libraries(result, &contest);
}

static void race_report(struct result *result, bool inlines)
{
    struct contest contest = {0};
    const char *data = record_with_perf(result);
    if (!data)
        return;
    set_outputs(&contest, FORMAT_FOLDED, FORMAT_PERF_SCRIPT);
    WORDS_ADD(&contest.commands[0].argv, build_path("unspool"), "report", "--format", "folded",
              inlines ? "--inlines" : "--no-inlines", data);
    add_perf_script(&contest.commands[1], data, inlines);
    result_add(result, "unspool report", METHOD_NONE, "", true);
    result->reference = result_add(result, "perf script", METHOD_NONE, "", false);
    run_contest(result, &contest);
}

void run_report(struct result *result)
{
    race_report(result, false);
}

void run_report_inlines(struct result *result)
{
    race_report(result, true);
}

/* The byte comes just before the main thread parks, so a moment more is allowed. */
static bool wait_until_parked(const char *output)
{
    for (double deadline = now() + 30; now() < deadline;) {
        struct stat status;
        bool written = !stat(output, &status) && status.st_size;
        usleep(50000);
        if (written)
            return true;
    }
    return false;
}

void run_stack(struct result *result)
{
    struct command target = {.output = scratch_path("parked"), .unwitnessed = true};
    WORDS_ADD(&target.argv, build_path("bench/target"), "park");
    int pid = command_start(&target);

    struct contest contest = {0};
    set_outputs(&contest, FORMAT_NUMBERED, FORMAT_NUMBERED);
    WORDS_ADD(&contest.commands[0].argv, build_path("unspool"), "stack", "--no-lines",
              text("%d", pid));
    result_add(result, "unspool stack", METHOD_NONE, "", true);
    if (peer_optional(result, PEER_EU_STACK)) {
        WORDS_ADD(&contest.commands[1].argv, peer_path(PEER_EU_STACK), "-p", text("%d", pid));
        result->reference = result_add(result, "eu-stack", METHOD_NONE, "", false);
    }
    if (wait_until_parked(target.output))
        run_contest(result, &contest);
    else
        result->failed = text("the target did not start: %s", command_errors());
    kill(pid, SIGKILL);
    command_wait(pid);
}

/* Its run path would win over LD_LIBRARY_PATH. */
static const char *preloads_beside(const char *library)
{
    int length = (int)(strrchr(library, '/') - library);
    return text("%s:%.*s/libunwind-x86_64.so.8:%.*s/libunwind-ptrace.so.0", library, length,
                library, length, library);
}

/* It takes rate times duration samples, however late, and cannot keep up with this rate. */
void run_py_spy(struct result *result)
{
    const char *libunwind = peer_required(result, PEER_LIBUNWIND);
    if (!libunwind || !peer_required(result, PEER_PY_SPY) || !peer_required(result, PEER_PYTHON3))
        return;
    struct command target = {.output = scratch_path("parked-python3"), .unwitnessed = true};
    WORDS_ADD(&target.argv, peer_path(PEER_PYTHON3), "-BS", build_path("bench/inputs/parked.py"));
    int pid = command_start(&target);

    struct contest contest = {0};
    for (int i = 0; i < 2; i++) {
        contest.stacks[i] = scratch_path(text("py-spy%d", i));
        contest.formats[i] = FORMAT_TEXT;
        contest.commands[i].preload =
            preloads_beside(i ? libunwind : build_path("lib/unspool/libunwind.so.8"));
        WORDS_ADD(&contest.commands[i].argv, peer_path(PEER_PY_SPY), "record", "--native", "--idle",
                  "--rate", "2000", "--duration", "1", "--format", "raw", "--output",
                  contest.stacks[i], "--pid", text("%d", pid));
    }
    if (wait_until_parked(target.output))
        run_on_both_libraries(result, &contest);
    else
        result->failed = text("the target did not start: %s", command_errors());
    kill(pid, SIGKILL);
    command_wait(pid);
}

void run_memray(struct result *result)
{
    const char *libunwind = peer_required(result, PEER_LIBUNWIND);
    if (!libunwind || !peer_required(result, PEER_MEMRAY))
        return;
    const char *python = text("%s/../bin/python3", settings.peer_folder);
    struct contest contest = {0};
    for (int i = 0; i < 2; i++) {
        const char *capture = scratch_path(text("memray%d.bin", i));
        contest.commands[i].preload = i ? libunwind : build_path("lib/unspool/libunwind.so.8");
        WORDS_ADD(&contest.commands[i].env, "PYTHONHASHSEED=1");
        WORDS_ADD(&contest.commands[i].argv, python, "-B", "-m", "memray", "run", "--quiet",
                  "--force", "--native", "--trace-python-allocators", "--no-compress", "--output",
                  capture, build_path("bench/inputs/work.py"), settings.quick ? "10" : "200");
        contest.printers[i].output = contest.stacks[i] = scratch_path(text("memray%d", i));
        contest.formats[i] = FORMAT_TEXT;
        WORDS_ADD(&contest.printers[i].argv, python, "-B",
                  build_path("bench/inputs/memray_stacks.py"), capture);
    }
    run_on_both_libraries(result, &contest);
}
