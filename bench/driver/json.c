#include "machine.h"
#include "output.h"
#include "rounds.h"

#include <inttypes.h>

#include "config.h"

/* A JSON string, or null. Bytes outside ASCII are written as Latin-1, so that any path is valid. */
static void print_string(const char *string)
{
    if (!string) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            printf("\\u%04x", *at);
        else
            putchar(*at);
    }
    putchar('"');
}

static void print_member(const char *before, const char *name, const char *string)
{
    printf("%s\"%s\": ", before, name);
    print_string(string);
}

static void print_strings(const char *const *strings, int count)
{
    putchar('[');
    for (int i = 0; i != count && strings && strings[i]; i++) {
        fputs(i ? ", " : "", stdout);
        print_string(strings[i]);
    }
    putchar(']');
}

static void print_estimate(const char *name, struct estimate estimate, double scale)
{
    if (estimate.count)
        printf(",\n     \"%s\": {\"median\": %.6g, \"low\": %.6g, \"high\": %.6g, \"rounds\": %d}",
               name, estimate.median * scale, estimate.low * scale, estimate.high * scale,
               estimate.count);
}

static void print_spread(const char *name, struct spread spread)
{
    printf(",\n     \"%s\": {\"mean\": %.6g, \"rms\": %.6g, \"median\": %.6g}", name, spread.mean,
           spread.rms, spread.median);
}

static void print_cell(const struct result *result, const struct cell *cell)
{
    const struct tally *tally = &cell->tally;
    print_member("\n    {", "name", cell->column.name);
    print_member(", ", "library", *cell->column.library ? cell->column.library : NULL);
    printf(", \"ours\": %s", cell->column.ours ? "true" : "false");
    printf(",\n     \"peak_rss_kib\": %" PRIu64 ", \"peak_virtual_kib\": %" PRIu64, cell->rss_kib,
           cell->virtual_kib);
    if (tally->walks) {
        struct spread depth = tally_depth(tally);
        printf(",\n     \"walks\": %" PRIu64 ", \"preempted\": %" PRIu64
               ", \"depth\": {\"mean\": %.6g, \"rms\": %.6g}",
               tally->walks, tally->preempted, depth.mean, depth.rms);
        print_spread("cycles_per_walk", tally_per_walk(tally));
        print_spread("cycles_per_level", tally_per_level(tally));
    }
    print_estimate("cost", estimate_rounds(cell->cost, NULL), 1);
    if (result->reference)
        print_estimate("speedup", estimate_rounds(result->reference->cost, cell->cost), 1);
    if (cell != result->cells)
        print_estimate("cost_over_first", estimate_rounds(cell->cost, result->cells->cost), 1);
    if (result->bare)
        print_estimate("run_time_percent",
                       estimate_rounds(cell->cpu_seconds, result->bare->cpu_seconds), 100);
    putchar('}');
}

static void print_begin(void)
{
    print_member("{", "version", PACKAGE_VERSION);
    print_member(", ", "compiler", __VERSION__);
    print_member(", ", "cflags", BENCH_CFLAGS);
    print_member(",\n \"machine\": {", "processor", machine.processor);
    print_member(", ", "kernel", machine.kernel);
    printf(", \"cpus\": %ld, \"load\": %.2f, \"tsc_ghz\": %.3f, \"timer_cycles\": %.1f}",
           machine.cpus, machine.load, machine.tsc_ghz, machine.timer_cost);
    printf(",\n \"command\": ");
    print_strings((const char *const *)settings.command, -1);
    printf(",\n \"rows\": [");
}

static void print_row(const struct result *result)
{
    static const char *const units[] = {"cycles per level", "wall seconds", "CPU seconds",
                                        "CPU nanoseconds"};
    static bool any;
    print_member(any ? ",\n  {" : "\n  {", "name", result->row->name);
    any = true;
    print_member(", ", "summary", result->row->summary);
    print_member(", ", "unit", units[result->unit]);
    print_member(",\n   ", "skipped", result->skipped);
    print_member(", ", "failed", result->failed);
    print_member(", ", "reference", result->reference ? result->reference->column.name : NULL);
    printf(", \"rounds\": %d, \"stacks_equal\": %" PRIu64 ",\n   \"notes\": ", result->rounds,
           result->failed ? 0 : result->checked);
    print_strings(result->notes, result->note_count);
    printf(",\n   \"columns\": [");
    for (int i = 0; i < result->cell_count && !result->skipped && !result->failed; i++) {
        fputs(i ? "," : "", stdout);
        print_cell(result, &result->cells[i]);
    }
    printf("]}");
}

static void print_end(void)
{
    const char *before = "\n  ";
    printf("],\n \"peers\": {");
    for (enum peer peer = 0; peer < PEER_COUNT; peer++) {
        if (peer_wanted(peer)) {
            print_member(before, peer_name(peer), peer_version(peer));
            before = ",\n  ";
        }
    }
    printf("}}\n");
}

const struct output json_output = {print_begin, print_row, print_end};
