#include "cli/perf/summary.h"
#include "cli/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LARGEST_COPY = 65528, FILES_SHOWN = 10 };

static const char *const explanations[OUTCOME_COUNT] = {
    [OUTCOME_COPY_FAILED] =
        "need stack that the kernel did not copy, as on another stack, below the stack pointer or "
        "during a page fault, exec or exit: no setting helps",
    [OUTCOME_NO_FILE] = "stop in a file that is missing or refused: see below",
    [OUTCOME_NO_INFO] = "stop in code without unwind information: build it with "
                        "-fasynchronous-unwind-tables, or make the JIT keep frame pointers",
    [OUTCOME_NO_MAPPING] = "lie in code that the recording has no mapping for: if records were "
                           "lost, record with a larger -m",
    [OUTCOME_BAD_FRAME] = "stop at a frame that leads nowhere: the last function's unwind "
                          "information is wrong, or it switched stacks",
    [OUTCOME_RETURNED] = "are precise samples of a return, which has popped the caller's address: "
                         "record an event without :p, such as -e cycles",
    [OUTCOME_CHAIN_ENDS] = "are frame-pointer chains that end before a root: record with "
                           "--call-graph dwarf",
    [OUTCOME_LBR_ENDS] = "are LBR call stacks that are not known to reach a root, as the processor "
                         "keeps only the newest calls: record with --call-graph dwarf",
    [OUTCOME_NO_CALL_GRAPH] = "have no user call graph: record with --call-graph dwarf",
    [OUTCOME_32_BIT] = "are of 32-bit programs, which unspool cannot unwind: use 'perf report'",
    [OUTCOME_GUEST] = "are of a guest or hypervisor: use 'perf kvm'",
    [OUTCOME_DAMAGED] = "are damaged records: record again",
};

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
    uint64_t tenths = (uint64_t)(1000.0 * (double)part / (double)whole);
    return (double)tenths / 10;
}

static void print_share(const struct replay *replay, uint64_t count, const char *text)
{
    if (count)
        notice("  %" PRIu64 " (%.1f%%) %s", count, percent(count, replay->profile.samples), text);
}

static void print_outcomes(const struct replay *replay)
{
    const struct stacks *stacks = &replay->stacks;
    uint32_t copy = stacks->smallest_copy;
    char *too_small =
        copy < LARGEST_COPY
            ? xformat("ran out of the %" PRIu32 "-byte stack copy: record a larger one with "
                      "--call-graph dwarf,%" PRIu32,
                      copy, 4 * copy < LARGEST_COPY ? 4 * copy : LARGEST_COPY)
            : xstrdup("ran out of the largest stack copy that perf can make: use 'unspool record'");
    for (int outcome = OUTCOME_WHOLE + 1; outcome < OUTCOME_COUNT; outcome++)
        print_share(replay, stacks->outcomes[outcome],
                    outcome == OUTCOME_COPY_TOO_SMALL ? too_small : explanations[outcome]);
    free(too_small);
    print_share(replay, stacks->guessed,
                "reached it by a guess, through code without unwind information or from a return");
}

static void print_events(const struct replay *replay, const struct writer *writer)
{
    const struct profile *profile = &replay->profile;
    bool is_plain = writer->format->write == write_folded && !(profile->details & DETAIL_WEIGHTS);
    bool periods_vary = false;
    for (size_t i = 0; i < profile->event_count; i++)
        periods_vary |= profile->events[i].periods_vary;
    if (periods_vary && is_plain)
        warning("periods vary, so counts of samples do not give the true shares; add --weights");
    if (profile_sampled_events(profile) < 2)
        return;
    if (is_plain)
        notice("the samples of several events are added up: choose one with --event NAME");
    else if (writer->format->write == write_folded || writer->format->write == write_svg)
        notice("of several events, this shows only %s: choose another with --event NAME",
               profile->events[profile_main_event(profile)].name);
    else
        notice("several events are shown apart: choose one with --event NAME");
    for (size_t i = 0; i < profile->event_count; i++)
        print_share(replay, profile->events[i].samples, profile->events[i].name);
}

struct unusable_file {
    const struct profile_mapping *mapping;
    uint64_t samples;
    size_t counted_stacks; /* so that a stack with several frames in the file counts once */
};

static int by_samples(const void *left, const void *right)
{
    const struct unusable_file *a = left, *b = right;
    return (a->samples < b->samples) - (a->samples > b->samples);
}

static void print_file(const struct profile *profile, const struct unusable_file *file)
{
    int error = file->mapping->error;
    const char *remedy = "restore it, give --symfs DIR, or unpack a 'perf archive' in ~/.debug";
    if (error == -UNSPOOL_EFOREIGN)
        remedy = "use 'perf report'";
    else if (error == -EACCES)
        remedy = "run as a user who may read it";
    warning("cannot use %s (in %" PRIu64 " sample%s): %s; %s",
            profile_string(profile, file->mapping->path), file->samples,
            file->samples == 1 ? "" : "s", unspool_error_text(error), remedy);
}

static void print_files(const struct profile *profile)
{
    struct unusable_file *files = xcalloc(profile->strings.count, sizeof *files); /* by path */
    for (size_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        for (size_t level = 0; level < stack->depth; level++) {
            uint32_t id = profile->frames[stack->frames[level]].mapping;
            if (id == NO_ID || !profile->mappings[id].error)
                continue;
            struct unusable_file *file = &files[profile->mappings[id].path];
            if (file->counted_stacks <= i)
                *file = (struct unusable_file){&profile->mappings[id],
                                               file->samples + stack->samples, i + 1};
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < profile->strings.count; i++)
        if (files[i].mapping)
            files[count++] = files[i];
    qsort(files, count, sizeof *files, by_samples);
    for (size_t i = 0; i < count && i < FILES_SHOWN; i++)
        print_file(profile, &files[i]);
    if (count > FILES_SHOWN)
        warning("cannot use %zu more files, which are in fewer samples", count - FILES_SHOWN);
    free(files);
}

void print_summary(const struct replay *replay, const struct writer *writer, const char *name)
{
    const struct profile *profile = &replay->profile;
    uint64_t whole = replay->stacks.outcomes[OUTCOME_WHOLE];
    notice("%s: %" PRIu64 " sample%s, %" PRIu64 " (%.1f%%) reached the root", name,
           profile->samples, profile->samples == 1 ? "" : "s", whole,
           percent(whole, profile->samples));
    print_outcomes(replay);
    print_events(replay, writer);
    print_files(profile);

    if (replay->kernel.searched && replay->kernel.symbols.count == 0)
        warning("kernel frames have no names: record and report with the right to read "
                "/proc/kallsyms, on one kernel");
    /* At its end perf counts again, as samples, what the kernel reported as lost records. */
    uint64_t lost =
        replay->lost_records > replay->lost_samples ? replay->lost_records : replay->lost_samples;
    if (lost)
        warning("perf lost %" PRIu64 " records: record with a larger -m, a lower -F or a smaller "
                "stack copy",
                lost);
    if (replay->recording.damage)
        warning("%s: %s; this shows what it holds", name, replay->recording.damage);
}
