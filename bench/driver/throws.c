/* Rows for the _Unwind_ calls: inputs/throws.cc and inputs/panics.rs, with each unwinder preloaded.
 * They are compiled here, so that the benchmark builds without their compilers. */
#include "machine.h"
#include "rounds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_MILLISECONDS = 10 };

static bool make_command(struct result *result, struct command *command)
{
    const struct throws *throws = &result->row->throws;
    const char *source = build_path("bench/inputs/throws.cc");
    const char *program =
        throws->is_rust
            ? COMPILED(result, "panics", "rustc", "-O", build_path("bench/inputs/panics.rs"))
            : COMPILED(result, "throws", "g++", "-O2", "-pthread", source, "-ldl");
    const char *plugin =
        program && throws->is_in_plugin
            ? COMPILED(result, "throws.so", "g++", "-O2", "-shared", "-fPIC", source)
            : NULL;
    WORDS_ADD(&command->argv, program, throws->kind, text("%d", throws->depth),
              text("%d", throws->threads), text("%d", throws->is_first ? 0 : BATCH_MILLISECONDS),
              plugin);
    return !result->skipped && !result->failed;
}

/* What the row's first run did, which every other must do too. */
static uint64_t expected;

static void throws_turn(struct result *result, struct cell *cell, int round, const void *context)
{
    struct command command = *(const struct command *)context;
    command.preload = cell->column.library;
    command.output = scratch_path("line");
    if (!result_run(result, cell, &command, NULL))
        return;
    char line[PATH_MAX + 64] = "", *rest;
    FILE *output = fopen(command.output, "r");
    if (!output || !fgets(line, sizeof line, output) || fclose(output))
        die("%s printed nothing", command.argv.word[0]);
    cell->cost[round] = strtod(line, &rest);
    uint64_t done = strtoull(rest, &rest, 10);
    if (!result->checked++)
        expected = done;
    if (strcmp(rest, text(" %s\n", cell->column.library)) != 0)
        result->failed = text("the loader did not take %s", cell->column.library);
    else if (done != expected)
        result->failed = text("frames are unequal: %s did %" PRIu64 ", not %" PRIu64,
                              cell->column.name, done, expected);
}

void run_throws(struct result *result)
{
    result->unit = UNIT_CPU_NANOSECONDS;
    result_add(result, "unspool", METHOD_NONE, build_path(".libs/libunspool-exceptions.so.0"),
               true);
    result->reference =
        result_add(result, "libgcc", METHOD_NONE, peer_required(result, PEER_LIBGCC), false);
    if (settings.peer_folder)
        result_add(result, "other libgcc", METHOD_NONE, peer_optional(result, PEER_OTHER_LIBGCC),
                   false);
    struct command command = {0};
    if (!result->skipped && make_command(result, &command))
        run_rounds(result, throws_turn, &command);
}
