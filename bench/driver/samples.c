/* Rows that unwind saved samples of another process. */
#include "walks.h"

#include <sys/stat.h>

/* The rows of one program share its samples. */
static bool capture(struct result *result)
{
    enum program program = result->row->program;
    struct stat status;
    result->samples = scratch_path(text("samples%d", program));
    if (stat(text("%s.maps", result->samples), &status)) {
        struct command command = {0};
        if (program == PROGRAM_NONE)
            WORDS_ADD(&command.argv, build_path("bench/target"));
        else if (program_add(result, &command, settings.quick ? SIZE_SMALL : SIZE_LARGE))
            command.preload = build_path("bench/.libs/probe.so");
        else
            return false;
        progress_step("taking samples");
        walks_describe_job(result, PASS_CAPTURE, 0);
        if (!result_run(result, NULL, &command, NULL))
            return false;
    }
    if (!stat(result->samples, &status))
        result_note(result, text("each column's memory includes %.1f MiB of samples",
                                 (double)status.st_size / (1 << 20)));
    return true;
}

static struct cell *add_libunwind(struct result *result)
{
    struct cell *cell = result_add(result, "libunwind", METHOD_UNW_ACCESSORS,
                                   peer_optional(result, PEER_LIBUNWIND_REMOTE), false);
    if (cell)
        cell->column.slow = true;
    return cell;
}

static void check_and_time(struct result *result)
{
    struct command command = {0};
    WORDS_ADD(&command.argv, build_path("bench/snapshots"));
    if (capture(result) && walks_check(result, &command, NULL))
        run_rounds(result, walks_turn, &command);
}

void run_snapshots(struct result *result)
{
    walks_add_builds(result);
    result->reference =
        result_add(result, "libdwfl", METHOD_LIBDWFL, peer_optional(result, PEER_LIBDW), false);
    if (result->reference)
        result->reference->column.slow = true;
    add_libunwind(result);
    check_and_time(result);
}

void run_accessors(struct result *result)
{
    result_add(result, "unspool", METHOD_UNW_ACCESSORS,
               build_path("lib/unspool/libunwind-x86_64.so.8"), true);
    result->reference = add_libunwind(result);
    check_and_time(result);
}
