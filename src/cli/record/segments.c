#include "cli/record/segments.h"
#include "cli/alloc.h"
#include "cli/profile/spaces.h"

#include <errno.h>
#include <stdlib.h>

/* A segment's code, in an address space of its own. All processes share it, and it outlives
 * dlclose, whatever is loaded there next. */
struct module {
    struct target target;
    uint64_t start;
    int error;
    int tried_pid; /* the last process through which the file was sought */
};

/* A file that has no usable path, such as a deleted one, a memfd or a container's, can still be
 * reached through a process that has it mapped. */
static void recover(struct module *module, const struct segment *segment, int pid)
{
    unspool_space *live;
    struct unspool_location location;
    module->tried_pid = pid;
    if (unspool_space_open_pid(pid, &live) != 0)
        return;
    if (unspool_space_locate(live, segment->start, &location, sizeof location) == 0 &&
        location.module && !location.error && location.file_offset == segment->offset &&
        location.build_id_size == segment->build_id_size &&
        (!location.build_id_size ||
         memcmp(location.build_id, segment->build_id, location.build_id_size) == 0)) {
        unspool_space_free(module->target.space);
        *module = (struct module){.target.space = live, .start = segment->start};
    } else {
        unspool_space_free(live);
    }
}

static int map_file(unspool_space *space, const struct segment *segment, const char *path)
{
    struct stat status;
    int error = unspool_space_map_file(space, segment->start, segment->size, segment->offset, path,
                                       segment->build_id_size ? segment->build_id : NULL,
                                       segment->build_id_size);
    if (error || segment->build_id_size ||
        (!stat(path, &status) && stamp_of(&status) == segment->stamp))
        return error;
    unspool_space_map_bytes(space, segment->start, segment->size, segment->offset, path, "", 0);
    return -ESTALE;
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
    module.error = map_file(module.target.space, segment, real ? real : path);
    free(real);
    free(path);
    return module;
}

static uint32_t find_module(struct segments *segments, const struct segment *segment, int pid)
{
    uint32_t known = segments->keys.count;
    uint32_t id = intern_add(&segments->keys, &segment->stamp,
                             segment->length - offsetof(struct segment, stamp));
    if (id == known) {
        segments->modules = xreserve(segments->modules, &segments->module_capacity, id + 1,
                                     sizeof *segments->modules);
        segments->modules[id] = open_module(segment, pid);
    }
    if (segments->modules[id].error && segments->modules[id].tried_pid != pid)
        recover(&segments->modules[id], segment, pid);
    return id;
}

/* A library that is replaced while it is loaded stays what it was. Otherwise a file that nothing
 * identifies is taken for one process's alone. */
static uint32_t find_unnamed(struct segments *segments, struct segment *segment, int pid)
{
    size_t size = segment->length - offsetof(struct segment, size);
    const uint64_t place[] = {pid, segment->start, hash_bytes(0, &segment->size, size)};
    uint32_t known = segments->places.count;
    uint32_t id = intern_add(&segments->places, place, sizeof place);
    segments->place_modules = xreserve(segments->place_modules, &segments->place_capacity, id + 1,
                                       sizeof *segments->place_modules);
    if (!segment->stamp && id == known && segment->path[0])
        segment->stamp = hash_bytes(0, place, sizeof place);
    if (segment->stamp || id == known)
        segments->place_modules[id] = find_module(segments, segment, pid);
    return segments->place_modules[id];
}

bool segments_read(struct segments *segments, const struct packet *sample, int pid)
{
    segments->use_count = 0;
    for (size_t at = segments_offset(sample->frames); at < sample->size;) {
        const struct segment *segment = (const void *)((const char *)sample + at);
        if (sample->size - at <= sizeof *segment || segment->length <= sizeof *segment ||
            segment->length > sample->size - at || segment->length % 8 != 0 ||
            segment->build_id_size > MAX_BUILD_ID || ((const char *)segment)[segment->length - 1])
            return false;
        at += segment->length;

        struct segment *copy = segment->build_id_size ? NULL : xmemdup(segment, segment->length);
        uint32_t id =
            copy ? find_unnamed(segments, copy, pid) : find_module(segments, segment, pid);
        segments->uses[segments->use_count++] = (struct use){segment->start, segment->size, id};
        free(copy);
    }
    return true;
}

struct target *segments_find(const struct segments *segments, uint64_t *address)
{
    for (const struct use *use = segments->uses; use < segments->uses + segments->use_count;
         use++) {
        struct module *module = &segments->modules[use->module];
        if (*address - use->start < use->size) {
            *address += module->start - use->start;
            return &module->target;
        }
    }
    return NULL;
}

void segments_free(struct segments *segments)
{
    for (uint32_t i = 0; i < segments->keys.count; i++)
        unspool_space_free(segments->modules[i].target.space);
    intern_free(&segments->keys);
    intern_free(&segments->places);
    free(segments->place_modules);
    free(segments->modules);
}
