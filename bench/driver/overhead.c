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
#include <unistd.h>

enum { COLUMNS = 3 };

static struct command commands[COLUMNS];

static void add_gperftools(struct result *result, struct command *command)
{
    command->preload = peer_optional(result, PEER_PROFILER);
    if (!command->preload)
        return;
    result_add(result, "gperftools", METHOD_NONE, command->preload, false);
    WORDS_ADD(&command->env, "CPUPROFILE_FREQUENCY=200",
              text("CPUPROFILE=%s", scratch_path("profile1")));
}

static bool add_columns(struct result *result, enum size size)
{
    for (int i = 0; i < COLUMNS; i++) {
        commands[i] = (struct command){0};
        unlink(scratch_path(text("profile%d", i)));
    }
    result_add(result, "unspool record", METHOD_NONE, "", true);
    const char *outside = result->row->outside;
    if (outside && !FIRST_LINE(build_path("unspool"), "record", outside, "-o", "/dev/null", "echo",
                               "allowed")) {
        result->skipped = text("unspool record %s is not allowed here", outside);
        return false;
    }
    WORDS_ADD(&commands[0].argv, build_path("unspool"), "record", "-F", "200", "--format", "folded",
              "-o", scratch_path("profile0"), outside ? outside : "--sampler=preload", "--");
    if (!outside)
        add_gperftools(result, &commands[1]);
    result->bare = result_add(result, "bare", METHOD_NONE, "", false);
    for (int i = 0; i < result->cell_count; i++)
        if (!program_add(result, &commands[i], size))
            return false;
    return true;
}

/* One run of each column alone, for its memory. */
static bool run_alone(struct result *result)
{
    for (int i = 0; i < result->cell_count; i++) {
        progress_step(result->cells[i].column.name);
        job_reset();
        if (!result_run(result, &result->cells[i], &commands[i], NULL))
            return false;
    }
    return true;
}

static bool wrote_profiles(struct result *result)
{
    for (int i = 0; &result->cells[i] != result->bare; i++) {
        struct stat status;
        if (stat(scratch_path(text("profile%d", i)), &status) || !status.st_size) {
            result->failed = text("%s wrote no profile", result->cells[i].column.name);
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
    static int pids[COLUMNS], started;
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

static void run_together(struct result *result)
{
    result->unit = UNIT_CPU_SECONDS;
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

void run_overhead(struct result *result)
{
    if (add_columns(result, settings.quick ? SIZE_MEDIUM : SIZE_LARGE) && run_alone(result) &&
        wrote_profiles(result))
        run_together(result);
}

void run_start_up(struct result *result)
{
    if (add_columns(result, SIZE_EMPTY) && run_alone(result))
        run_together(result);
}
