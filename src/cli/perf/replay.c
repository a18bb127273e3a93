#include "cli/perf/replay.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/perf/scan.h"
#include "cli/text.h"
#include "common/compiler.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { PROGRESS_SAMPLES = 1024, PROGRESS_INTERVAL = 200 * MILLISECOND };

static void on_mmap(struct replay *replay, const struct record *record)
{
    struct mapping_record mapping;
    if (!record_mapping(record, &mapping))
        return;

    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL) {
        kernel_map(&replay->kernel, &mapping);
    } else if (mode <= PERF_RECORD_MISC_USER) {
        struct process *process = tasks_process(&replay->tasks, mapping.pid);
        files_map(&replay->files, process->now.space, &mapping);
        process->now.revision = 0;
        process_complete_name(process, base_name(mapping.path));
    }
}

static void show_progress(struct replay *replay)
{
    const struct recording *recording = &replay->recording;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now - replay->progress_time < PROGRESS_INTERVAL)
        return;
    replay->progress_time = now;
    if (recording->size)
        progress("%" PRIu64 " samples, %.0f%%", replay->profile.samples,
                 100.0 * (double)recording->size_done / (double)recording->size);
    else
        progress("%" PRIu64 " samples", replay->profile.samples);
}

/* "cpu-clock" stands for "cpu-clock:u" and "cpu-clock/freq=99/" too. */
static bool is_wanted(const struct replay *replay, const struct event *event)
{
    size_t length = replay->event ? strlen(replay->event) : 0;
    return !replay->event ||
           (strncmp(event->name, replay->event, length) == 0 && strchr(":/", event->name[length]));
}

static void on_sample(struct replay *replay, const struct record *record)
{
    struct sample sample;
    record_sample(&replay->recording.events, record, &sample);
    if (!is_wanted(replay, sample.event))
        return;
    size_t event = sample.event - replay->recording.events.list;
    while (replay->profile.event_count <= event)
        profile_add_event(&replay->profile, "", false, 1);
    if (sample.time && (!replay->first_time || sample.time < replay->first_time))
        replay->first_time = sample.time;
    if (sample.time > replay->last_time)
        replay->last_time = sample.time;
    stacks_add(&replay->stacks, &sample, event);
    if (replay->profile.samples % PROGRESS_SAMPLES == 0)
        show_progress(replay);
}

static void on_record(void *arg, const struct record *record)
{
    struct replay *replay = arg;
    struct reader body = record->body;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        on_sample(replay, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        on_mmap(replay, record);
        break;
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        tasks_follow(&replay->tasks, record);
        break;
    case PERF_RECORD_LOST:
        reader_uint(&body, 8); /* the event's id */
        replay->lost_records += reader_uint(&body, 8);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        replay->lost_samples += reader_uint(&body, 8);
        break;
    default:
        break;
    }
}

/* Only a recording made with -k can tell the time of day. Any other ended when it was written. */
static void finish_profile(struct replay *replay, uint64_t end)
{
    struct profile *profile = &replay->profile;
    const struct recording *recording = &replay->recording;
    profile->title = recording->command;
    profile->duration = replay->last_time - replay->first_time;
    profile->start_time = recording->clock_offset ? replay->first_time + recording->clock_offset
                                                  : end - MIN(profile->duration, end);
    bool are_several = profile_sampled_events(profile) > 1;
    for (size_t i = 0; i < profile->event_count; i++) {
        const struct event *event = &recording->events.list[i];
        bool is_clock = event_is_clock(event);
        profile->events[i].name = is_clock && !are_several ? "cpu" : event->name;
        profile->events[i].is_time = is_clock;
    }
}

static char *explain_no_samples(const struct replay *replay)
{
    const struct events *events = &replay->recording.events;
    if (replay->event && events->count)
        return xformat("it has no samples of '%s'; leave out --event to see which it has",
                       replay->event);
    if (replay->recording.damage)
        return xformat("%s; no sample comes before that, so record it again",
                       replay->recording.damage);
    return xstrdup(
        "it has no samples; record for longer, or at a higher rate with 'perf record -F'");
}

struct replay *replay_recording(int fd, const char *symfs, const char *event, unsigned details)
{
    struct replay *replay = xcalloc(1, sizeof *replay);
    struct recording *recording = &replay->recording;
    struct symbolizer *symbolizer = symbolizer_new(&replay->profile);
    replay->event = event;
    replay->profile.details = details;
    replay->files =
        (struct files){.recording = recording, .symbolizer = symbolizer, .symfs = symfs};
    replay->kernel = (struct kernel){.profile = &replay->profile, .files = &replay->files};
    replay->stacks.profile = &replay->profile;
    replay->stacks.symbolizer = symbolizer;
    replay->stacks.kernel = &replay->kernel;
    replay->tasks.events = &recording->events;
    replay->stacks.tasks = &replay->tasks;

    struct stat status;
    bool is_stored =
        fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    recording_read(recording, fd, on_record, replay);
    int64_t written = is_stored ? nanoseconds(status.st_mtim) : clock_read(CLOCK_REALTIME);
    symbolizer_finish(symbolizer);
    if (replay->profile.samples == 0)
        recording_fail(recording, explain_no_samples(replay));
    else if (replay->stacks.outcomes[OUTCOME_32_BIT] && !replay->stacks.snapshots)
        recording_fail(recording,
                       xstrdup("it is of a 32-bit program, and unspool knows 64-bit ones "
                               "only; use 'perf report'"));
    else
        finish_profile(replay, written);
    return replay;
}

void replay_free(struct replay *replay)
{
    stacks_free(&replay->stacks);
    tasks_free(&replay->tasks);
    kernel_free(&replay->kernel);
    files_free(&replay->files);
    profile_free(&replay->profile);
    recording_free(&replay->recording);
    free(replay);
}
