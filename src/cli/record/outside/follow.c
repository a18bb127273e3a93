#include "cli/record/outside/follow.h"
#include "cli/alloc.h"
#include "cli/clock.h"
#include "cli/perf/stacks.h"
#include "cli/profile/spaces.h"
#include "cli/record/program.h"
#include "cli/text.h"

#include <stdlib.h>
#include <sys/stat.h>

/* What we know of a process, beyond its struct process. */
struct notes {
    int64_t read_at; /* when its mappings were last read from /proc */
    bool is_stale;   /* the records do not suffice, so read them again */
    bool is_ignored;
    bool awaits_program; /* the next mapping is its program's */
};

struct follower {
    struct job *job;
    const struct events *events;
    stack_fn *take_stack;
    void *arg;

    struct tasks tasks;
    struct notes *notes; /* by the process's serial */
    size_t note_count, note_capacity;
    int64_t lost_at;
    int first_pid;

    struct named_stack stack;
    uint64_t ips[MOST_FRAMES];
    uint8_t flags[MOST_FRAMES];
};

struct follower *follower_new(struct job *job, const struct events *events, stack_fn *take_stack,
                              void *arg)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->job = job;
    follower->events = events;
    follower->take_stack = take_stack;
    follower->arg = arg;
    return follower;
}

/* The result is valid until the next call. */
static struct notes *notes_of(struct follower *follower, const struct process *process)
{
    follower->notes = xreserve(follower->notes, &follower->note_capacity, process->serial + 1,
                               sizeof *follower->notes);
    while (follower->note_count <= process->serial)
        follower->notes[follower->note_count++] = (struct notes){0};
    return &follower->notes[process->serial];
}

static void read_mappings(struct follower *follower, struct process *process)
{
    struct notes *notes = notes_of(follower, process);
    unspool_space *space;
    notes->is_stale = false;
    notes->read_at = clock_read(CLOCK_MONOTONIC);
    if (unspool_space_open_pid(process->now.pid, &space))
        return;
    /* By the time that a sample is unwound, the live stack has moved on. */
    unspool_space_set_reader(space, NULL, NULL);
    unspool_space_free(process->now.space);
    process->now.space = space;
    process->now.revision = 0;
}

void follower_adopt(struct follower *follower, int pid)
{
    struct ids threads = {0};
    procs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct status status;
        tasks_thread(&follower->tasks, pid, threads.list[i]);
        if (procs_status(pid, threads.list[i], &status))
            tasks_rename(&follower->tasks, pid, threads.list[i], status.name);
    }
    free(threads.list);
    struct process *process = tasks_process(&follower->tasks, pid);
    procs_program(pid, process->program, sizeof process->program);
    read_mappings(follower, process);
    if (!follower->first_pid)
        follower->first_pid = pid;
}

/* A file that is made again often gets the former one's inode. overlayfs may set the high bits. */
static bool is_mapped_file(const char *path, const struct mapping_record *mapping, int64_t time)
{
    struct stat status;
    if (stat(path, &status) || (uint32_t)status.st_ino != (uint32_t)mapping->inode)
        return false;
    int64_t age = clock_read(CLOCK_REALTIME) - nanoseconds(status.st_mtim);
    return age < 0 || age >= clock_read(CLOCK_MONOTONIC) - time;
}

/* A container's files are reached through a process that is likely to stay. */
static bool map_file(struct follower *follower, unspool_space *space,
                     const struct mapping_record *mapping, int64_t time)
{
    char *inside = xformat("/proc/%d/root%s", follower->first_pid, mapping->path);
    const char *path = is_mapped_file(mapping->path, mapping, time) ? mapping->path
                       : is_mapped_file(inside, mapping, time)      ? inside
                                                                    : NULL;
    if (path == inside)
        collector_alias(follower->job->collector, inside, mapping->path);
    if (path)
        unspool_space_map_file(space, mapping->start, mapping->size, mapping->offset, path, NULL,
                               0);
    free(inside);
    return path;
}

static void on_mapping(struct follower *follower, const struct record *record, int64_t time)
{
    struct mapping_record mapping;
    if (!record_mapping(record, &mapping))
        return;
    struct process *process = tasks_process(&follower->tasks, mapping.pid);
    struct notes *notes = notes_of(follower, process);
    unspool_space *space = process->now.space;
    if (notes->awaits_program)
        notes->is_ignored = !program_is_for_outside(mapping.path);
    notes->awaits_program = false;
    if (notes->is_ignored)
        return;

    process_complete_name(process, base_name(mapping.path));
    process->now.revision = 0;
    if (mapping_is_anonymous(&mapping)) {
        unspool_space_map_file(space, mapping.start, mapping.size, 0, NULL, NULL, 0);
    } else if (strcmp(mapping.path, VDSO_NAME) == 0) {
        map_own_vdso(space, mapping.start, mapping.size, 0);
    } else if (!map_file(follower, space, &mapping, time) && time > notes->read_at) {
        unspool_space_map_bytes(space, mapping.start, mapping.size, mapping.offset, mapping.path,
                                "", 0);
        notes->is_stale = true;
    }
}

/* Each of these records starts with the process's id; in a fork its parent's follows. */
static void on_task(struct follower *follower, const struct record *record)
{
    struct reader body = record->body;
    uint32_t pid = reader_uint(&body, 4), parent = reader_uint(&body, 4);
    uint64_t serials = follower->tasks.serials;
    tasks_follow(&follower->tasks, record);
    if (serials == follower->tasks.serials)
        return;

    struct notes notes = {.awaits_program = follower->job->is_beside_preload};
    if (record->type == PERF_RECORD_FORK) {
        notes = *notes_of(follower, tasks_process(&follower->tasks, parent));
        ids_add(&follower->job->family, (int)pid);
    }
    *notes_of(follower, tasks_process(&follower->tasks, pid)) = notes;
}

static void on_sample(struct follower *follower, const struct record *record)
{
    struct sample sample;
    record_sample(follower->events, record, &sample);
    struct process *process = tasks_process(&follower->tasks, sample.pid);
    const struct notes *notes = notes_of(follower, process);
    if (notes->is_ignored || notes->awaits_program)
        return;
    if (notes->is_stale || notes->read_at < follower->lost_at)
        read_mappings(follower, process);

    machine_add_own_registers(&sample.user);
    struct target *target =
        tasks_target(&follower->tasks, &sample, sample.user.regs[sample.machine->pc]);
    struct trace trace = {follower->ips, follower->flags, 0, UNSPOOL_END_NO_INFO};
    if (sample.abi == PERF_SAMPLE_REGS_ABI_64)
        trace.count = unspool_space_unwind_state(target->space, &sample.user, trace.ips,
                                                 trace.flags, MOST_FRAMES, &trace.end);
    /* The kernel copies no page that is not in memory, and nothing during most of exec and exit. */
    if (!sample.user.stack_size ||
        (trace.end == UNSPOOL_END_SNAPSHOT &&
         (!sample.stack_filled || lacks_red_zone(target->space, &sample, trace.count))))
        trace.end = UNSPOOL_END_UNREADABLE;
    collector_name(follower->job->collector, target, &trace, &follower->stack);
    stack_label(&follower->stack, process->program, tasks_name(&follower->tasks, sample.tid),
                (int)sample.tid);
    follower->take_stack(follower->arg, (int)sample.pid, (int)sample.tid, &follower->stack);
}

void follower_take(void *arg, const struct record *record, int64_t time)
{
    struct follower *follower = arg;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        on_sample(follower, record);
        break;
    case PERF_RECORD_MMAP2:
        on_mapping(follower, record, time);
        break;
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        on_task(follower, record);
        break;
    case PERF_RECORD_LOST:
        follower->job->lost += word_at(record->body.rest.data, 1);
        follower->lost_at = time;
        break;
    default:
        break;
    }
}

void follower_free(struct follower *follower)
{
    tasks_free(&follower->tasks);
    free(follower->stack.frames);
    free(follower->notes);
    free(follower);
}
