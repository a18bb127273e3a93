/* unspool record: runs a command with the sampler preloaded, and writes its profile. */
#include "cli/alloc.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/profile/debuginfo.h"
#include "cli/profile/hottest.h"
#include "cli/profile/writer.h"
#include "cli/record/child.h"
#include "cli/record/collect.h"
#include "cli/record/preload.h"
#include "cli/record/program.h"
#include "cli/record/receive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unspool.h>

const char record_help[] =
    "Usage: unspool record [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "Samples the stacks of a command, and of all that it starts, and draws a flame graph.\n"
    "It needs no privilege, rebuild or frame pointers.\n"
    "\n"
    "  -F, --frequency HZ   samples per second of each thread's CPU time (default 200)\n"
    "  -o, --output FILE    where to write; - is standard output (default unspool.svg)\n"
    "      --format FORMAT  svg, folded, pprof or tree; by default it follows the file's\n"
    "                       ending: .svg, .folded, .pb or .txt\n"
    "      --order ORDER    caller (roots first, the default) or callee (leaves first)\n"
    "\n" DETAILS_HELP;

#define USE_PERF "use 'perf record --call-graph dwarf' and 'unspool report'"

enum {
    SECOND = 1000000000,
    POLL_INTERVAL = SECOND / 10, /* waking costs more than a sample does */
    DEFAULT_FREQUENCY = 200,
    HIGHEST_FREQUENCY = 100000,
    END_COUNT = 32
};

struct sampling {
    struct profile profile;
    struct collector *collector;
    uint64_t ends[END_COUNT]; /* samples, by how their walks ended */
    uint64_t damaged;
    struct intern examined; /* names of programs */
    /* Warnings wait until the end, to keep out of the command's own output. */
    struct intern warnings;
};

static long parse_frequency(const char *text)
{
    char *end;
    long frequency = strtol(text, &end, 10);
    if (*end || frequency < 1 || frequency > HIGHEST_FREQUENCY)
        die_usage("-F takes a whole number from 1 to %d, not '%s'", HIGHEST_FREQUENCY, text);
    return frequency;
}

static void add_warning(struct sampling *sampling, char *text)
{
    intern_add(&sampling->warnings, text, strlen(text));
    free(text);
}

static void examine(struct sampling *sampling, const char *name)
{
    uint32_t known = sampling->examined.count;
    if (intern_add(&sampling->examined, name, strlen(name)) != known)
        return;
    struct program program;
    program_examine(name, &program);
    if (program.obstacle)
        add_warning(sampling, xformat("%s %s, so it cannot be sampled; " USE_PERF, program.path,
                                      program.obstacle));
}

static void receive(void *arg, const struct packet *packet)
{
    struct sampling *sampling = arg;
    const char *name = (const char *)(packet + 1);
    if (packet->kind == PACKET_EXEC)
        examine(sampling, name);
    else if (packet->kind == PACKET_SIGPROF)
        add_warning(
            sampling,
            xformat("%s takes SIGPROF for itself; if samples are missing, " USE_PERF, name));
    else if (packet->end < END_COUNT && collector_add(sampling->collector, packet))
        sampling->ends[packet->end] += packet->count;
    else
        sampling->damaged++;
}

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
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

static void print_counts(const struct sampling *sampling, const char *destination)
{
    const struct profile *profile = &sampling->profile;
    if (!profile->samples) {
        notice("no samples in %s: the command used too little CPU time", destination);
        return;
    }
    print_hottest(stderr, profile);
    /* Rounded down, so that 100% means all. */
    uint64_t whole = sampling->ends[UNSPOOL_END_ROOT] * 10000 / profile->samples;
    notice("wrote %s: %" PRIu64 " samples (%.2f s of CPU time), %.2f%% reached the root",
           destination, profile->samples, (double)profile->events->weight / SECOND,
           (double)whole / 100);
    for (int end = 0; end < END_COUNT; end++) {
        if (end == UNSPOOL_END_FULL && sampling->ends[end])
            notice("%" PRIu64 " did not: deeper than %d frames", sampling->ends[end], MAX_FRAMES);
        else if (end != UNSPOOL_END_ROOT && sampling->ends[end])
            notice("%" PRIu64 " did not: %s", sampling->ends[end], unspool_end_text(end));
    }
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void print_losses(const struct sampling *sampling, const struct channel *channel,
                         const struct rusage *usage)
{
    uint64_t dropped = channel->dropped + sampling->damaged, untimed = channel->untimed;
    if (dropped)
        warning("%" PRIu64 " samples were dropped: they came faster than they could be read, "
                "or the program overwrote them",
                dropped);
    if (untimed)
        warning("%" PRIu64 " threads were refused a timer or a signal stack, and not sampled; "
                "raise 'ulimit -i' or 'ulimit -v'",
                untimed);
    double overhead = (double)channel->overhead / SECOND;
    if (channel->untraced)
        notice("stacks were dear to trace, so to keep to 1/%d of each thread's time, %" PRIu64
               " samples reuse another of that thread; totals hold, and leave out the "
               "sampler's own %.2f s",
               COST_RATIO, (uint64_t)channel->untraced, overhead);

    /* Whatever else hid a program from the sampler shows in the totals. */
    double period = (double)sampling->profile.events->period / SECOND;
    double sampled = (double)(sampling->profile.samples + dropped) * period;
    double used = seconds(usage->ru_utime) + seconds(usage->ru_stime) - overhead;
    if (sampled < 0.8 * used - 0.1 - 10 * period && !untimed && !sampling->warnings.count)
        warning("the samples cover %.2f s of %.2f s of CPU time; the rest was spent starting "
                "programs, or where SIGPROF cannot reach; to see it, " USE_PERF,
                sampled, used);
}

/* The time that was still waiting for a thread's next sample goes to its last one. */
static void settle_accounts(struct sampling *sampling, struct channel *channel)
{
    for (uint32_t i = 0; i < ACCOUNT_COUNT && channel->untraced; i++) {
        uint32_t count = channel->accounts[i].untraced;
        uint32_t end = count ? collector_repeat(sampling->collector, i, count) : 0;
        if (end)
            sampling->ends[end] += count;
        else
            channel->dropped += count;
    }
}

static void record(struct sampling *sampling, struct receiver *receiver, struct child *child,
                   char **command)
{
    struct profile *profile = &sampling->profile;
    struct program program;
    program_examine(command[0], &program);
    char *sampler = find_sampler();
    if (!program.foreign)
        preload_library(sampler);
    free(sampler);
    receiver_open(receiver, (int64_t)profile->events->period);
    sampling->collector = collector_new(profile);
    examine(sampling, command[0]);

    uint64_t start = now(CLOCK_MONOTONIC);
    profile->start_time = now(CLOCK_REALTIME);
    child_start(child, command);
    while (!child_wait(child, POLL_INTERVAL))
        receiver_drain(receiver, receive, sampling);
    profile->duration = now(CLOCK_MONOTONIC) - start;

    unsigned long survivors = receiver_stop(receiver);
    receiver_drain(receiver, receive, sampling);
    settle_accounts(sampling, receiver->channel);
    collector_finish(sampling->collector);
    if (survivors)
        notice("%lu of the command's processes outlived it, and are no longer sampled", survivors);
}

int record_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"frequency", required_argument, NULL, 'F'}, WRITER_OPTIONS, {0}};
    struct writer writer = {0};
    long frequency = DEFAULT_FREQUENCY;
    for (int option; (option = options_next(argc, argv, "+F:o:", options)) != -1;) {
        if (option == 'F')
            frequency = parse_frequency(optarg);
        else
            writer_option(&writer, option, optarg);
    }
    if (optind == argc)
        die_usage("no command to record");
    writer_prepare(&writer, "svg", "unspool");

    char *title = join(argv + optind);
    struct sampling sampling = {.profile = {.title = title, .details = writer.details}};
    struct receiver receiver;
    struct child child;
    profile_add_event(&sampling.profile, "cpu", true, SECOND / frequency);
    debuginfo_search("");
    record(&sampling, &receiver, &child, argv + optind);

    if (receiver.channel->programs) {
        writer_write(&writer, &sampling.profile);
        print_counts(&sampling, writer.output.name);
    } else {
        notice("nothing was written to %s: no program loaded the sampler", writer.output.name);
        free(writer.output.target);
    }
    for (uint32_t i = 0; i < sampling.warnings.count; i++)
        warning("%s", (const char *)intern_key(&sampling.warnings, i));
    print_losses(&sampling, receiver.channel, &child.usage);

    receiver_free(&receiver);
    intern_free(&sampling.examined);
    intern_free(&sampling.warnings);
    profile_free(&sampling.profile);
    free(title);
    return child_finish(&child);
}
