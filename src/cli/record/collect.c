#include "cli/record/collect.h"
#include "cli/alloc.h"
#include "cli/procs.h"
#include "cli/profile/spaces.h"
#include "cli/record/segments.h"
#include "common/site.h"

#include <stdlib.h>

enum { LIVE_SLOTS = 16, MOST_WARNINGS = 5 };

/* Marks an index into `strays`, in a stack that has yet to be named. */
#define STRAY UINT32_C(0x80000000)

/* An address that no file names: as a rule, generated code. If it lies in a file all the same,
 * `unnamed` is its frame there. */
struct stray {
    uint64_t address;
    uint32_t pid, unnamed;
};

struct collector {
    struct profile *profile;
    struct symbolizer *symbolizer;

    uint64_t *ends;
    struct segments segments;

    struct intern own_ids; /* a process's own id and its namespace, numbered as `pids` */
    struct ids pids;

    /* A JIT's perf-PID.map is complete only at the end, so stacks with strays wait until then. */
    struct intern strays;
    struct profile waiting;
    struct intern stray_pids; /* numbered as `homes` */
    struct perf_map_home *homes;
    size_t home_capacity;
    struct target live[LIVE_SLOTS]; /* by pid */

    struct named_stack stack;

    struct last_sample {
        struct profile *profile; /* null if there was none */
        uint32_t stack, end;
    } last[ACCOUNT_COUNT];
};

struct collector *collector_new(struct profile *profile, uint64_t ends[END_COUNT])
{
    struct collector *collector = xcalloc(1, sizeof *collector);
    collector->profile = profile;
    collector->ends = ends;
    collector->symbolizer = symbolizer_new(profile);
    collector->waiting.details = profile->details;
    profile_add_event(&collector->waiting, "", true, profile->events->period);
    return collector;
}

void collector_alias(struct collector *collector, const char *path, const char *shown)
{
    symbolizer_alias(collector->symbolizer, path, shown);
}

static bool locate(const struct target *target, uint64_t address, struct unspool_location *location)
{
    return target->space &&
           unspool_space_locate(target->space, address, location, sizeof *location) == 0;
}

static uint32_t add_stray(struct collector *collector, struct stray stray)
{
    int pid = (int)stray.pid;
    uint32_t known = collector->stray_pids.count;
    if (intern_add(&collector->stray_pids, &pid, sizeof pid) == known) {
        collector->homes = xreserve(collector->homes, &collector->home_capacity, known + 1,
                                    sizeof *collector->homes);
        collector->homes[known] = perf_map_find_home(pid);
    }
    return STRAY | intern_add(&collector->strays, &stray, sizeof stray);
}

/* Reads no perf map, as that may be read only once it is complete. `near` is the mapping. */
static uint32_t name_or_defer(struct collector *collector, struct target *target,
                              const struct unspool_location *near, uint64_t address)
{
    struct stray stray = {address, target->pid, NO_ID};
    if (near->module) {
        struct target files = {target->space, 0, target->revision};
        stray.unnamed = symbolize(collector->symbolizer, &files, address);
        target->revision = files.revision;
        if (!may_be_generated(near) || collector->profile->frames[stray.unnamed].symbol != NO_ID)
            return stray.unnamed;
    }
    return add_stray(collector, stray);
}

/* Before glibc 2.35, and with musl, the sampler cannot place what dlopen loaded, so the address is
 * looked up in the live process. */
static uint32_t name_stray(struct collector *collector, int pid, uint64_t address)
{
    struct stray stray = {address, pid, NO_ID};
    uint32_t id = intern_find(&collector->strays, &stray, sizeof stray);
    if (id != NO_ID)
        return STRAY | id;

    struct target *live = &collector->live[(unsigned)pid % LIVE_SLOTS];
    struct unspool_location location = {0};
    if (live->pid != pid || !locate(live, address, &location)) {
        unspool_space_free(live->space);
        *live = (struct target){.pid = pid};
        if (unspool_space_open_pid(pid, &live->space) != 0)
            live->space = NULL;
    }
    if (locate(live, address, &location) && !location.error)
        return name_or_defer(collector, live, &location, address);
    return add_stray(collector, stray);
}

static void begin_stack(struct named_stack *stack, size_t depth, enum unspool_end end)
{
    stack->frames = xreserve(stack->frames, &stack->capacity, depth + 1, sizeof *stack->frames);
    stack->depth = 0;
    stack->end = end;
    stack->has_strays = false;
}

static void push(struct named_stack *stack, uint32_t frame)
{
    stack->frames[stack->depth++] = frame;
    stack->has_strays |= (frame & STRAY) != 0;
}

static void end_stack(struct collector *collector, struct named_stack *stack)
{
    if (stack->end != UNSPOOL_END_ROOT || stack->depth == 0)
        push(stack, profile_add_label(collector->profile, INCOMPLETE_LABEL));
}

/* A packet's names need not be terminated. */
void stack_label(struct named_stack *stack, const char *program, const char *thread, int tid)
{
    *stpncpy(stack->program, program, sizeof stack->program - 1) = '\0';
    *stpncpy(stack->thread, thread, sizeof stack->thread - 1) = '\0';
    stack->tid = tid;
}

static struct last_sample count_stack(struct collector *collector, const struct named_stack *stack,
                                      uint64_t count)
{
    struct profile *profile = stack->has_strays ? &collector->waiting : collector->profile;
    collector->ends[stack->end] += count;
    struct profile_stack added = {.frames = stack->frames,
                                  .depth = stack->depth,
                                  .samples = count,
                                  .program = *stack->program ? stack->program : NULL,
                                  .thread = *stack->thread ? stack->thread : NULL,
                                  .tid = stack->tid};
    return (struct last_sample){profile, profile_add_stack(profile, &added), stack->end};
}

void collector_count(struct collector *collector, const struct named_stack *stack, uint64_t count)
{
    count_stack(collector, stack, count);
}

void collector_name(struct collector *collector, struct target *target, const struct trace *trace,
                    struct named_stack *stack)
{
    begin_stack(stack, trace->count, trace->end);
    struct unspool_location near = {0}; /* as a rule, a frame lies in the last one's mapping */
    for (int i = 0; i < trace->count; i++) {
        uint64_t address = trace_site(trace->ips, trace->flags, trace->count, i);
        if (address - near.map_start >= near.map_size && !locate(target, address, &near))
            near = (struct unspool_location){0};
        if (trace->ips[i])
            push(stack, name_or_defer(collector, target, &near, address));
    }
    end_stack(collector, stack);
}

/* Our id for the process of a sample, or 0. */
static int pid_of(struct collector *collector, const struct packet *sample)
{
    const uint32_t key[] = {sample->pid, sample->pid_namespace};
    uint32_t id = intern_add(&collector->own_ids, key, sizeof key);
    /* The inode of a namespace that has ended soon goes to another, whose ids start afresh. */
    if (id == collector->pids.count)
        ids_add(&collector->pids, procs_translate(sample->pid, sample->pid_namespace));
    else if (collector->pids.list[id] != sample->pid && !procs_is_alive(collector->pids.list[id]))
        collector->pids.list[id] = procs_translate(sample->pid, sample->pid_namespace);
    return collector->pids.list[id];
}

bool collector_add(struct collector *collector, const struct packet *sample)
{
    size_t depth = sample->frames;
    if (depth > MAX_FRAMES || segments_offset(depth) > sample->size ||
        sample->account >= ACCOUNT_COUNT || sample->end >= END_COUNT)
        return false;
    int pid = pid_of(collector, sample);
    if (!segments_read(&collector->segments, sample, pid))
        return false;

    const uint64_t *ips = (const uint64_t *)(sample + 1);
    const uint8_t *flags = (const uint8_t *)(ips + depth);
    struct named_stack *stack = &collector->stack;
    begin_stack(stack, depth, sample->end);
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = trace_site(ips, flags, (int)depth, (int)i);
        struct target *target = segments_find(&collector->segments, &address);
        push(stack, target ? symbolize(collector->symbolizer, target, address)
                           : name_stray(collector, pid, address));
    }
    end_stack(collector, stack);
    stack_label(stack, sample->program, sample->thread, sample->tid);
    collector->last[sample->account] = count_stack(collector, stack, sample->count);
    return true;
}

bool collector_repeat(struct collector *collector, uint32_t account, uint32_t count)
{
    const struct last_sample *last = &collector->last[account];
    if (!last->profile)
        return false;
    struct profile_stack stack = last->profile->stacks[last->stack];
    stack.samples = count;
    stack.weight = 0;
    profile_add_stack(last->profile, &stack);
    collector->ends[last->end] += count;
    return true;
}

static void read_perf_maps(struct collector *collector)
{
    for (uint32_t i = 0; i < collector->stray_pids.count; i++) {
        const int *pid = intern_key(&collector->stray_pids, i);
        symbolizer_use_perf_map(collector->symbolizer, *pid, &collector->homes[i]);
    }
    intern_free(&collector->stray_pids);
    free(collector->homes);
}

static void name_waiting(struct collector *collector)
{
    unspool_space *generated = new_space(NULL);
    unspool_space_map_file(generated, 0, INT64_MAX, 0, NULL, NULL, 0);
    uint32_t *frames = xcalloc(collector->strays.count + 1, sizeof *frames);
    for (uint32_t i = 0; i < collector->strays.count; i++) {
        const struct stray *stray = intern_key(&collector->strays, i);
        struct target target = {.space = generated, .pid = (int)stray->pid};
        frames[i] = symbolize(collector->symbolizer, &target, stray->address);
        if (stray->unnamed != NO_ID && collector->profile->frames[frames[i]].symbol == NO_ID)
            frames[i] = stray->unnamed;
    }
    for (size_t i = 0; i < collector->waiting.stack_count; i++) {
        struct profile_stack stack = collector->waiting.stacks[i];
        begin_stack(&collector->stack, stack.depth, UNSPOOL_END_ROOT);
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = stack.frames[level];
            push(&collector->stack, frame & STRAY ? frames[frame & ~STRAY] : frame);
        }
        stack.frames = collector->stack.frames;
        profile_add_stack(collector->profile, &stack);
    }
    free(frames);
    unspool_space_free(generated);
}

/* A file that is known to be the wrong one is mapped as an empty image. */
static void warn_of_files(const struct profile *profile)
{
    struct intern paths = {0};
    for (size_t i = 0; i < profile->mapping_count; i++) {
        const struct profile_mapping *mapping = &profile->mappings[i];
        uint32_t known = paths.count;
        if (mapping->error && intern_add(&paths, &mapping->path, sizeof mapping->path) == known &&
            known < MOST_WARNINGS)
            warning("no names for %s: %s", profile_string(profile, mapping->path),
                    mapping->error == -UNSPOOL_ENOTELF
                        ? "it was replaced or removed before it could be read, or is no ELF file"
                        : unspool_error_text(mapping->error));
    }
    if (paths.count > MOST_WARNINGS)
        warning("no names for %u more files", paths.count - MOST_WARNINGS);
    intern_free(&paths);
}

void collector_finish(struct collector *collector)
{
    read_perf_maps(collector);
    name_waiting(collector);
    warn_of_files(collector->profile);
    segments_free(&collector->segments);
    for (int i = 0; i < LIVE_SLOTS; i++)
        unspool_space_free(collector->live[i].space);
    symbolizer_finish(collector->symbolizer);
    intern_free(&collector->own_ids);
    intern_free(&collector->strays);
    profile_free(&collector->waiting);
    free(collector->pids.list);
    free(collector->stack.frames);
    free(collector);
}
