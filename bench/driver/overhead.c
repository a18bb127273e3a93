/* Rows for the CPU time that a sampling profiler adds.
 *
 * A shared machine's speed drifts by several percent within a second, more than is to be measured.
 * So all columns of a round run at once on one processor: the scheduler interleaves them every few
 * milliseconds, and they meet the same drift. */
#include "machine.h"
#include "printed.h"
#include "rounds.h"

#include <sched.h>
#include <sys/stat.h>

static struct command commands[JOB_COLUMNS];

static void add_gperftools(struct result *result, const char *name, const char *libunwind)
{
    struct command *command = &commands[result->cell_count];
    if (!result_add(result, name, METHOD_CLIENT, libunwind, false))
        return;
    command->preload = peer_path(PEER_PROFILER);
    command_choose_libunwind(command, libunwind);
    WORDS_ADD(&command->env, "CPUPROFILE_FREQUENCY=200",
              text("CPUPROFILE=%s", scratch_path(text("profile%d", result->cell_count - 1))));
}

static bool add_columns(struct result *result)
{
    for (int i = 0; i < JOB_COLUMNS; i++)
        commands[i] = (struct command){0};
    result_add(result, "unspool record", METHOD_NONE, "", true);
    WORDS_ADD(&commands[0].argv, build_path("unspool"), "record", "-F", "200", "--format", "folded",
              "-o", scratch_path("profile0"), "--");
    if (peer_optional(result, PEER_PROFILER)) {
        add_gperftools(result, "gperftools", peer_optional(result, PEER_LIBUNWIND));
        add_gperftools(result, "gperftools on unspool", build_path("lib/unspool/libunwind.so.8"));
    }
    result->bare = result_add(result, "bare", METHOD_NONE, "", false);
    for (int i = 0; i < result->cell_count; i++)
        if (!program_add(result, &commands[i], settings.quick ? SIZE_MEDIUM : SIZE_LARGE))
            return false;
    return true;
}

/* One run of each column alone, for its memory and for proof that it profiles. */
static bool try_columns(struct result *result)
{
    for (int i = 0; i < result->cell_count; i++) {
        struct cell *cell = &result->cells[i];
        struct stat status;
        progress_step(cell->column.name);
        job_reset();
        if (!result_run(result, cell, &commands[i], NULL) || !result_prove_libunwind(result, cell))
            return false;
        if (cell != result->bare &&
            (stat(scratch_path(text("profile%d", i)), &status) || !status.st_size)) {
            result->failed = text("%s wrote no profile", cell->column.name);
            return false;
        }
    }
    struct printed ours = printed_read(scratch_path("profile0"), FORMAT_FOLDED);
    result_note(result, text("unspool record took %zu samples in a run", ours.count));
    return true;
}

/* Each turn starts a column, and the round's last one waits for them all. */
static void start_column(struct result *result, struct cell *cell, int round, const void *unused)
{
    static int pids[JOB_COLUMNS], started;
    (void)unused;
    pids[cell - result->cells] = command_start(&commands[cell - result->cells]);
    if (++started < result->cell_count)
        return;
    started = 0;
    for (int i = 0; i < result->cell_count; i++) {
        struct usage usage = command_wait(pids[i]);
        if (usage.status)
            result->failed = text("%s failed\n%s", result->cells[i].column.name, command_errors());
        result->cells[i].cost[round] = result->cells[i].cpu_seconds[round] = usage.cpu_seconds;
    }
}

void run_overhead(struct result *result)
{
    result->unit = UNIT_CPU_SECONDS;
    if (!add_columns(result) || !try_columns(result))
        return;
    for (int i = 0; i < result->cell_count; i++)
        commands[i].unwitnessed = true;
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    bool pinned =
        !sched_getaffinity(0, sizeof all, &all) && !sched_setaffinity(0, sizeof one, &one);
    run_rounds(result, start_column, NULL);
    if (pinned)
        sched_setaffinity(0, sizeof all, &all);
}
