#include "cli/record/collect.h"
#include "cli/alloc.h"
#include "cli/profile/spaces.h"
#include "cli/profile/symbolize.h"

#include <stdlib.h>
#include <string.h>

enum { LIVE_SLOTS = 16, MOST_WARNINGS = 5, MOST_SEGMENTS = MAX_PACKET / sizeof(struct segment) };

/* Marks an index into `strays`, in a stack that has yet to be named. */
#define STRAY UINT32_C(0x80000000)

/* A segment's code, in an address space of its own. All processes share it, and it outlives
 * dlclose, whatever is loaded there next. */
struct module {
    struct target target;
    uint64_t start;
    int error;
};

/* An address in no segment: as a rule, generated code. */
struct stray {
    uint64_t pid, address;
};

struct collector {
    struct profile *profile;
    struct symbolizer *symbolizer;

    struct intern module_keys; /* segments without their start, numbered as `modules` */
    struct module *modules;
    size_t module_capacity;

    /* A JIT's perf-PID.map is complete only at the end, so stacks with strays wait until then. */
    struct intern strays;
    struct profile waiting;
    struct target live[LIVE_SLOTS]; /* by pid */

    struct use {
        uint64_t start, size;
        uint32_t module;
    } uses[MOST_SEGMENTS];
    uint32_t stack[MAX_FRAMES + 1];

    struct last_sample {
        struct profile *profile; /* null if there was none */
        uint32_t stack, end;
    } last[ACCOUNT_COUNT];
};

struct collector *collector_new(struct profile *profile)
{
    struct collector *collector = xcalloc(1, sizeof *collector);
    collector->profile = profile;
    collector->symbolizer = symbolizer_new(profile);
    collector->waiting.details = profile->details;
    profile_add_event(&collector->waiting, "", true, profile->events->period);
    return collector;
}

/* A file that has no usable path, such as a deleted one or a memfd, can still be reached through
 * a process that has it mapped. */
static void recover(struct module *module, const struct segment *segment, int pid)
{
    unspool_space *live;
    struct unspool_location location;
    if (unspool_space_open_pid(pid, &live) != 0)
        return;
    if (unspool_space_locate(live, segment->start, &location, sizeof location) == 0 &&
        location.module && !location.error && location.file_offset == segment->offset &&
        location.build_id_size == segment->build_id_size &&
        (!location.build_id_size ||
         memcmp(location.build_id, segment->build_id, location.build_id_size) == 0)) {
        unspool_space_free(module->target.space);
        module->target.space = live;
        module->error = 0;
    } else {
        unspool_space_free(live);
    }
}

static struct module open_module(const struct segment *segment, int pid)
{
    struct module module = {.target.space = new_space(NULL), .start = segment->start};
    if (!segment->path[0]) {
        module.error =
            map_own_vdso(module.target.space, segment->start, segment->size, segment->offset);
        return module;
    }
    /* /proc/self would be us. */
    char *path = strncmp(segment->path, "/proc/self/", 11) == 0
                     ? xformat("/proc/%d/%s", pid, segment->path + 11)
                     : xstrdup(segment->path);
    char *real = realpath(path, NULL);
    module.error = unspool_space_map_file(
        module.target.space, segment->start, segment->size, segment->offset, real ? real : path,
        segment->build_id_size ? segment->build_id : NULL, segment->build_id_size);
    if (module.error)
        recover(&module, segment, pid);
    free(real);
    free(path);
    return module;
}

/* Fills in `uses` and returns how many there are, or -1. */
static int read_segments(struct collector *collector, const struct packet *sample)
{
    int count = 0;
    for (size_t at = segments_offset(sample->frames); at < sample->size; count++) {
        const struct segment *segment = (const void *)((const char *)sample + at);
        if (sample->size - at <= sizeof *segment || segment->length <= sizeof *segment ||
            segment->length > sample->size - at || segment->length % 8 != 0 ||
            segment->build_id_size > MAX_BUILD_ID)
            return -1;
        at += segment->length;

        uint32_t known = collector->module_keys.count;
        uint32_t id = intern_add(&collector->module_keys, &segment->size,
                                 segment->length - offsetof(struct segment, size));
        if (id == known) {
            collector->modules = xreserve(collector->modules, &collector->module_capacity, id + 1,
                                          sizeof *collector->modules);
            collector->modules[id] = open_module(segment, sample->pid);
        }
        collector->uses[count] = (struct use){segment->start, segment->size, id};
    }
    return count;
}

static bool locate(const struct target *target, uint64_t address, struct unspool_location *location)
{
    return target->space &&
           unspool_space_locate(target->space, address, location, sizeof *location) == 0;
}

/* Before glibc 2.35, and with musl, the sampler cannot place what dlopen loaded, so the address is
 * looked up in the live process. */
static uint32_t name_stray(struct collector *collector, int pid, uint64_t address)
{
    struct stray stray = {pid, address};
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
    if (locate(live, address, &location) && location.module && !location.error)
        return symbolize(collector->symbolizer, live, address);
    return STRAY | intern_add(&collector->strays, &stray, sizeof stray);
}

static uint32_t name_address(struct collector *collector, int use_count, int pid, uint64_t address)
{
    for (const struct use *use = collector->uses; use < collector->uses + use_count; use++) {
        struct module *module = &collector->modules[use->module];
        if (address - use->start < use->size)
            return symbolize(collector->symbolizer, &module->target,
                             address - use->start + module->start);
    }
    return name_stray(collector, pid, address);
}

bool collector_add(struct collector *collector, const struct packet *sample)
{
    size_t depth = sample->frames;
    if (depth > MAX_FRAMES || segments_offset(depth) > sample->size ||
        sample->account >= ACCOUNT_COUNT)
        return false;
    int use_count = read_segments(collector, sample);
    if (use_count < 0)
        return false;

    const uint64_t *ips = (const uint64_t *)(sample + 1);
    const uint8_t *flags = (const uint8_t *)(ips + depth);
    uint32_t *stack = collector->stack, marks = 0;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = ips[i] - !(flags[i] & UNSPOOL_FRAME_EXACT);
        stack[i] = name_address(collector, use_count, sample->pid, address);
        marks |= stack[i];
    }
    if (sample->end != UNSPOOL_END_ROOT || depth == 0)
        stack[depth++] = profile_add_label(collector->profile, INCOMPLETE_LABEL);
    struct profile *profile = marks & STRAY ? &collector->waiting : collector->profile;
    struct profile_stack added = {.frames = stack, .depth = depth, .samples = sample->count};
    collector->last[sample->account] =
        (struct last_sample){profile, profile_add_stack(profile, &added), sample->end};
    return true;
}

uint32_t collector_repeat(struct collector *collector, uint32_t account, uint32_t count)
{
    const struct last_sample *last = &collector->last[account];
    if (!last->profile)
        return 0;
    struct profile_stack stack = last->profile->stacks[last->stack];
    stack.samples = count;
    stack.weight = 0;
    profile_add_stack(last->profile, &stack);
    return last->end;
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
    }
    for (size_t i = 0; i < collector->waiting.stack_count; i++) {
        struct profile_stack stack = collector->waiting.stacks[i];
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = stack.frames[level];
            collector->stack[level] = frame & STRAY ? frames[frame & ~STRAY] : frame;
        }
        stack.frames = collector->stack;
        profile_add_stack(collector->profile, &stack);
    }
    free(frames);
    unspool_space_free(generated);
}

void collector_finish(struct collector *collector)
{
    name_waiting(collector);
    int unusable = 0;
    for (uint32_t i = 0; i < collector->module_keys.count; i++) {
        const struct module *module = &collector->modules[i];
        struct unspool_location location;
        if (module->error && locate(&module->target, module->start, &location) &&
            ++unusable <= MOST_WARNINGS)
            warning("no names for %s: %s", location.module, unspool_error_text(module->error));
        unspool_space_free(module->target.space);
    }
    if (unusable > MOST_WARNINGS)
        warning("no names for %d more files", unusable - MOST_WARNINGS);
    for (int i = 0; i < LIVE_SLOTS; i++)
        unspool_space_free(collector->live[i].space);
    symbolizer_finish(collector->symbolizer);
    intern_free(&collector->module_keys);
    intern_free(&collector->strays);
    profile_free(&collector->waiting);
    free(collector->modules);
    free(collector);
}
