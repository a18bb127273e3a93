#include "machine.h"
#include "output.h"
#include "rounds.h"

#include <inttypes.h>

#include "config.h"

/* Three significant digits or more. */
static const char *figure(double value)
{
    return text("%.*f", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value);
}

static const char *spread_text(struct spread spread)
{
    return text("%s / %s", figure(spread.mean), figure(spread.rms));
}

static const char *speedup_text(const struct result *result, const struct cell *cell)
{
    if (!result->reference || cell == result->bare)
        return "";
    return text("%sx", figure(estimate_rounds(result->reference->cost, cell->cost).median));
}

static const char *run_time_text(const struct result *result, const struct cell *cell)
{
    if (!result->bare)
        return "";
    struct estimate share = estimate_rounds(cell->cpu_seconds, result->bare->cpu_seconds);
    return text("%.1f%%", 100 * share.median);
}

static const char *mebibytes(uint64_t kib)
{
    return kib ? text("%.1f", (double)kib / 1024) : "-";
}

static void print_begin(void)
{
    printf("%s on %s, %ld CPUs, load %.1f\n", PACKAGE_STRING, machine.processor, machine.cpus,
           machine.load);
    printf(
        "Cycles are those of the %.2f GHz time-stamp counter, less the timer's own (about %.0f).\n",
        machine.tsc_ghz, machine.timer_cost);
    if (settings.quick)
        printf("\n%-20s %-23s %8s %6s %13s %9s\n", "row", "column", "walks", "depth",
               "cycles/level", "speed-up");
}

static void print_briefly(const struct result *result)
{
    const char *name = result->row->name;
    for (const struct cell *cell = result->cells; cell < result->cells + result->cell_count;
         cell++) {
        if (cell == result->bare)
            continue;
        printf("%-20s %-23s %8" PRIu64 " %6.1f %13s %9s\n", name, cell->column.name,
               cell->tally.walks, tally_depth(&cell->tally).mean,
               figure(estimate_rounds(cell->cost, NULL).median), speedup_text(result, cell));
        name = "";
    }
}

static void print_walks(const struct result *result)
{
    static const char format[] = "  %-23s %8s %12s %17s %7s %15s %7s %8s %7s %7s %8s\n";
    printf(format, "", "", "depth", "cycles a walk", "", "cycles a level", "", "", "RSS", "virtual",
           result->bare ? "run time" : "");
    printf(format, "", "walks", "mean / rms", "mean / rms", "median", "mean / rms", "median",
           "speed-up", "MiB", "MiB", result->bare ? "of bare" : "");
    for (const struct cell *cell = result->cells; cell < result->cells + result->cell_count;
         cell++) {
        const struct tally *tally = &cell->tally;
        const char *rss = mebibytes(cell->rss_kib), *virtual = mebibytes(cell->virtual_kib);
        if (!tally->walks) {
            printf(format, cell->column.name, "", "", "", "", "", "", "", rss, virtual,
                   run_time_text(result, cell));
            continue;
        }
        struct spread depth = tally_depth(tally), walk = tally_per_walk(tally),
                      level = tally_per_level(tally);
        printf(format, cell->column.name, text("%" PRIu64, tally->walks),
               text("%.1f / %.1f", depth.mean, depth.rms), spread_text(walk), figure(walk.median),
               spread_text(level), figure(level.median), speedup_text(result, cell), rss, virtual,
               run_time_text(result, cell));
    }
}

static void print_times(const struct result *result)
{
    static const char format[] = "  %-23s %9s %8s %7s %7s %8s %s\n";
    bool wall = result->unit == UNIT_WALL_SECONDS, nano = result->unit == UNIT_CPU_NANOSECONDS;
    printf(format, "", wall ? "wall" : "CPU", "", "RSS", "virtual", result->bare ? "run time" : "",
           "");
    printf(format, "", nano ? "ns" : "ms", result->reference ? "speed-up" : "", "MiB", "MiB",
           result->bare ? "of bare" : "", "");
    for (const struct cell *cell = result->cells; cell < result->cells + result->cell_count;
         cell++) {
        const char *interval = "";
        if (result->bare && cell != result->bare) {
            struct estimate share = estimate_rounds(cell->cpu_seconds, result->bare->cpu_seconds);
            interval = text("(%.1f to %.1f)", 100 * share.low, 100 * share.high);
        }
        printf(format, cell->column.name,
               figure((nano ? 1 : 1000) * estimate_rounds(cell->cost, NULL).median),
               speedup_text(result, cell), mebibytes(cell->rss_kib), mebibytes(cell->virtual_kib),
               run_time_text(result, cell), interval);
    }
}

static void print_summary(const struct result *result)
{
    const struct cell *first = result->cells;
    printf("  %d rounds", result->rounds);
    if (result->checked)
        printf("; %" PRIu64 " stacks equal", result->checked);
    if (result->reference) {
        struct estimate speedup = estimate_rounds(result->reference->cost, first->cost);
        printf("; %s is %sx (%s to %s) as fast as %s", first->column.name, figure(speedup.median),
               figure(speedup.low), figure(speedup.high), result->reference->column.name);
    }
    putchar('\n');
    for (const struct cell *cell = first + 1; cell < first + result->cell_count; cell++) {
        struct estimate cost = estimate_rounds(cell->cost, first->cost);
        if (cell->column.method == METHOD_UNSPOOL)
            printf("  %s costs %.3f (%.3f to %.3f) times what unspool does\n", cell->column.name,
                   cost.median, cost.low, cost.high);
    }
}

static void print_row(const struct result *result)
{
    const struct row *row = result->row;
    bool brief = settings.quick && result->unit == UNIT_CYCLES_PER_LEVEL;
    if (!brief || result->skipped || result->failed)
        printf("\n%s: %s\n", row->name, row->summary);
    if (result->skipped || result->failed) {
        printf("  %s\n", result->failed ? "FAILED" : text("skipped: %s", result->skipped));
        return;
    }
    if (brief) {
        print_briefly(result);
    } else {
        (result->unit == UNIT_CYCLES_PER_LEVEL ? print_walks : print_times)(result);
        print_summary(result);
    }
    for (int i = 0; i < result->note_count; i++)
        printf("  %s\n", result->notes[i]);
}

static void print_end(void)
{
    putchar('\n');
    for (enum peer peer = 0; peer < PEER_COUNT; peer++)
        if (peer_wanted(peer))
            printf("%s: %s\n", peer_name(peer), peer_path(peer) ? peer_version(peer) : "absent");
}

const struct output table_output = {print_begin, print_row, print_end};
