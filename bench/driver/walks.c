/* Rows that walk their own stack: made-up stacks, and real programs under the probe. */
#include "walks.h"

#include <inttypes.h>

void walks_describe_job(const struct result *result, enum pass pass, int round)
{
    const struct row *row = result->row;
    job_reset();
    job->pass = pass;
    job->trigger = row->trigger;
    job->prepared = row->prepared;
    job->interned = row->interned;
    job->stacks = row->stacks;
    snprintf(job->samples, sizeof job->samples, "%s", result->samples ? result->samples : "");
    job->replay = row->replay;
    job->seed = round + 1;
}

void walks_add_builds(struct result *result)
{
    result_add(result, "unspool", METHOD_UNSPOOL, build_path(".libs/libunspool.so.0"), true);
    for (int i = 0; i < settings.build_count; i++)
        result_add(result, settings.builds[i].name, METHOD_UNSPOOL, settings.builds[i].library,
                   true);
}

bool walks_check(struct result *result, const struct command *command, const struct cell *except)
{
    progress_step("comparing frames");
    walks_describe_job(result, PASS_CHECK, 0);
    for (struct cell *cell = result->cells; cell < result->cells + result->cell_count; cell++)
        if (cell != except && cell != result->bare)
            job->columns[job->column_count++] = cell->column;
    if (!result_run(result, NULL, command, NULL))
        return false;
    if (job->column_count > 1)
        result->checked += job->checked - job->disputed;
    if (job->disputed)
        result_note(result,
                    text("%" PRIu64
                         " more stacks were not compared: their unwind tables are missing or wrong",
                         (uint64_t)job->disputed));
    if (job->unequal)
        result->failed = text("frames are unequal in %" PRIu64 " of %" PRIu64 " stacks\n%s",
                              (uint64_t)job->unequal, (uint64_t)job->checked, command_errors());
    return !result->failed;
}

static void collect_tallies(struct result *result, struct cell *cell, int round)
{
    double cycles = 0, levels = 0;
    uint64_t walks = 0;
    for (uint32_t i = 0; i < job->tally_count && i < JOB_TALLIES; i++) {
        tally_merge(&cell->tally, &job->tallies[i]);
        cycles += job->tallies[i].cycles;
        levels += job->tallies[i].levels;
        walks += job->tallies[i].walks;
    }
    if (job->tally_count > JOB_TALLIES && round == 0 && cell == result->cells)
        result_note(result, text("only the first %d threads were timed", JOB_TALLIES));
    if (levels > 0)
        cell->cost[round] = cycles / levels;
    else if (walks)
        result->failed = text("%s found no frames", cell->column.name);
    else if (!job->tally_count)
        result->failed = "no trace was taken: the program must be dynamically linked, and must "
                         "call malloc or run long enough for a sample";
}

static bool run_column(struct result *result, struct cell *cell, enum pass pass, int round,
                       struct command command, struct usage *usage)
{
    walks_describe_job(result, pass, round);
    job->columns[job->column_count++] = cell->column;
    /* The unwinder is there from the start, as in a program that links it. glibc's is libgcc. */
    const char *library =
        cell->column.method == METHOD_GLIBC ? "libgcc_s.so.1" : cell->column.library;
    if (!result->samples && cell->column.method != METHOD_UNW_ACCESSORS)
        command.preload = text("%s:%s", command.preload ? command.preload : "", library);
    return result_run(result, cell, &command, usage);
}

void walks_turn(struct result *result, struct cell *cell, int round, const void *context)
{
    if (run_column(result, cell, PASS_TIMED, round, *(const struct command *)context, NULL))
        collect_tallies(result, cell, round);
}

static void add_local_peers(struct result *result)
{
    const struct stacks *stacks = &result->row->stacks;
    result->reference = result_add(result, "libunwind", METHOD_UNW_BACKTRACE,
                                   peer_optional(result, PEER_LIBUNWIND), false);
    /* libgcc stops at code without tables, and faults at a wild address. */
    if (stacks->code == CODE_UNREGISTERED || stacks->base == BASE_WILD ||
        stacks->base == BASE_UNMAPPED)
        return;
    struct cell *glibc =
        result_add(result, "glibc", METHOD_GLIBC, peer_optional(result, PEER_GLIBC), false);
    if (glibc)
        glibc->column.slow = true;
}

static struct command stacks_command(void)
{
    struct command command = {0};
    WORDS_ADD(&command.argv, build_path("bench/stacks"));
    /* A thread's arena reserves 128 MiB, which would drown the unwinder's virtual size. */
    WORDS_ADD(&command.env, "MALLOC_ARENA_MAX=1");
    return command;
}

/* The loader takes each copy for a library of its own. Their names are a prefix and a number. */
static bool add_plugins(struct result *result, struct command *command)
{
    static const char *const names[] = {[CODE_PLUGIN] = "plugin",
                                        [CODE_PLUGIN_WITHOUT_ID] = "plugin-without-id",
                                        [CODE_LARGE_PLUGIN] = "plugin-large"};
    const struct stacks *stacks = &result->row->stacks;
    if (!stacks->libraries)
        return true;
    struct command copy = {.unwitnessed = true};
    const char *prefix = scratch_path(names[stacks->code]);
    WORDS_ADD(&copy.argv, "sh", "-c",
              "seq -f \"$2%g\" \"$3\" | xargs -n 500 sh -c 'tee \"$@\" <\"$0\"' \"$1\"", "sh",
              build_path(text("bench/.libs/%s.so", names[stacks->code])), prefix,
              text("%d", stacks->libraries));
    WORDS_ADD(&command->argv, prefix);
    return result_run(result, NULL, &copy, NULL);
}

void run_stacks(struct result *result)
{
    const struct stacks *stacks = &result->row->stacks;
    struct command command = stacks_command();
    struct cell *floor = NULL;
    walks_add_builds(result);
    add_local_peers(result);
    if (!stacks->trapped && !stacks->base && !stacks->bulky)
        floor = result_add(result, "frame pointers", METHOD_FRAME_POINTERS, "", false);
    if (stacks->batch)
        result_note(result, text("walks are timed %d at a time", stacks->batch));
    if (stacks->limit_mib)
        result_note(result, text("each process may map at most %d MiB", stacks->limit_mib));
    /* The second check is on the twin stack that has frame pointers. */
    if (add_plugins(result, &command) && walks_check(result, &command, floor) &&
        (!floor || walks_check(result, &command, NULL)))
        run_rounds(result, walks_turn, &command);
}

void run_ptrace(struct result *result)
{
    struct command command = {0};
    WORDS_ADD(&command.argv, build_path("bench/tracer"));
    result_add(result, "unspool", METHOD_UNW_ACCESSORS,
               build_path("lib/unspool/libunwind-ptrace.so.0"), true);
    result->reference = result_add(result, "libunwind", METHOD_UNW_ACCESSORS,
                                   peer_optional(result, PEER_LIBUNWIND_PTRACE), false);
    if (add_plugins(result, &command) && walks_check(result, &command, NULL))
        run_rounds(result, walks_turn, &command);
}

void run_steps(struct result *result)
{
    struct command command = stacks_command();
    const char *libunwind = peer_optional(result, PEER_LIBUNWIND);
    result_add(result, "unspool unw_step", METHOD_UNW_STEP,
               build_path("lib/unspool/libunwind.so.8"), true);
    struct cell *steps =
        result_add(result, "libunwind unw_step", METHOD_UNW_STEP, libunwind, false);
    if (steps)
        steps->column.slow = true;
    result->reference =
        result_add(result, "libunwind unw_backtrace", METHOD_UNW_BACKTRACE, libunwind, false);
    if (walks_check(result, &command, NULL))
        run_rounds(result, walks_turn, &command);
}

/* The frame-pointer column runs in a twin of the program, under a twin of the probe. */
static struct command twin_of(struct command command)
{
    command.preload = build_path("bench/.libs/probe-framed.so");
    command.argv.word[0] = settings.twin;
    return command;
}

static void program_turn(struct result *result, struct cell *cell, int round, const void *context)
{
    struct command command = *(const struct command *)context;
    enum trigger trigger = result->row->trigger;
    struct usage usage;
    if (cell == result->bare) {
        command.preload = NULL;
        if (result_run(result, cell, &command, &usage))
            cell->cpu_seconds[round] = usage.cpu_seconds;
        return;
    }
    if (cell->column.method == METHOD_FRAME_POINTERS)
        command = twin_of(command);
    if (cell->column.slow && trigger == TRIGGER_MALLOC && round > 0)
        return;
    if (!run_column(result, cell, PASS_TIMED, round, command, &usage))
        return;
    collect_tallies(result, cell, round);
    /* At every malloc, the timer would be much of a fast column's run time. */
    if (trigger == TRIGGER_MALLOC && !cell->column.slow && !result->failed)
        run_column(result, cell, PASS_UNTIMED, round, command, &usage);
    cell->cpu_seconds[round] = usage.cpu_seconds;
}

void run_program(struct result *result)
{
    enum trigger trigger = result->row->trigger;
    enum size size = trigger == TRIGGER_FIRST    ? SIZE_EMPTY
                     : trigger == TRIGGER_MALLOC ? SIZE_SMALL
                     : settings.quick            ? SIZE_MEDIUM
                                                 : SIZE_LARGE;
    struct command command = {.preload = build_path("bench/.libs/probe.so")};
    if (!program_add(result, &command, size))
        return;
    walks_add_builds(result);
    add_local_peers(result);
    struct command twin = twin_of(command);
    struct cell *floor = result_add(result, "frame pointers", METHOD_FRAME_POINTERS,
                                    settings.twin && trigger != TRIGGER_FIRST ? "" : NULL, false);
    result->bare = result_add(result, "bare", METHOD_NONE, "", false);
    if (walks_check(result, &command, floor) && (!floor || walks_check(result, &twin, NULL)))
        run_rounds(result, program_turn, &command);
}
