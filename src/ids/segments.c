#include "ids/segments.h"

#include <errno.h>

#include "common/hash.h"
#include "common/signals.h"
#include "local/backing.h"
#include "local/loader.h"
#include "local/loader_counts.h"
#include "local/module_slots.h"
#include "local/selfmaps.h"

/* Lists that only grow, at their heads, by a hash of the segments' addresses. */
static _Atomic stored_t lists[256];

/* A loaded module, to be compared with segments. */
struct candidate {
    const struct loaded *module;
    uint64_t key;
    bool has_mapping;
    struct self_mapping mapping; /* zeros if it cannot be found */
};

static const struct self_mapping *mapping_of(struct candidate *candidate)
{
    if (!candidate->has_mapping) {
        usp_signals_hold();
        if (usp_selfmaps_find(candidate->module, &candidate->mapping, NULL, 0))
            candidate->mapping = (struct self_mapping){0};
        usp_signals_release();
    }
    candidate->has_mapping = true;
    return &candidate->mapping;
}

/* Without a build-id, two files can load the same bytes and differ in their names alone. The path
 * of a loaded one may come to name another file, and a rebuilt one often gets the old inode. */
static NOINLINE bool has_same_file(const struct segment *segment, struct candidate *candidate)
{
    struct file_stamp now;
    if (!usp_image_file_stamp(candidate->module->path, &now) &&
        file_stamp_equal(&now, &segment->stamp))
        return true;
    const struct self_mapping *mapping = mapping_of(candidate);
    return mapping->inode == segment->inode &&
           (mapping->is_deleted || !segment->stamp.inode ||
            usp_image_file_stamp(segment->path, &now) || file_stamp_equal(&now, &segment->stamp));
}

static bool is_same(const struct segment *segment, struct candidate *candidate)
{
    return segment->key == candidate->key &&
           (segment->build_id.size || has_same_file(segment, candidate));
}

static int fill(struct segment made, const char *path, stored_t *block)
{
    size_t size = strlen(path) + 1;
    int error = usp_store_take(sizeof made + size, block);
    if (!error) {
        struct segment *segment = memcpy(store_at(*block), &made, sizeof made);
        memcpy(segment->path, path, size);
    }
    return error;
}

/* A build-id and a whole path say all. Otherwise the file must be found now, while the module is
 * there to be compared with it. */
static NOINLINE int make(struct candidate *candidate, const Elf64_Phdr *phdr, stored_t *block)
{
    const struct loaded *module = candidate->module;
    struct segment made = {.start = module->bias + phdr->p_vaddr,
                           .size = phdr->p_memsz,
                           .file_offset = phdr->p_offset,
                           .bias = module->bias,
                           .key = candidate->key};
    struct span id = usp_loaded_build_id(module);
    if (id.size && id.size <= BUILD_ID_MAX)
        memcpy(made.build_id.bytes, id.data, made.build_id.size = id.size);
    if (made.build_id.size && module->path[0] == '/')
        return fill(made, module->path, block);

    struct backing backing;
    made.inode = mapping_of(candidate)->inode;
    int error = usp_backing_open(&backing, module);
    if (backing.file.fd >= 0)
        made.stamp = backing.file.stamp;
    if (!error || made.build_id.size)
        error = fill(made, backing.origin.path, block);
    usp_backing_close(&backing);
    return error;
}

static stored_t find_seen(stored_t at, uint64_t start, uint64_t state)
{
    for (const struct segment *segment; at; at = segment->next)
        if ((segment = store_at(at))->start == start && segment->seen_in == state)
            break;
    return at;
}

static stored_t find_same(stored_t at, uint64_t start, struct candidate *candidate)
{
    for (const struct segment *segment; at; at = segment->next)
        if ((segment = store_at(at))->start == start && is_same(segment, candidate))
            break;
    return at;
}

static int find_or_add(const struct loaded *module, const Elf64_Phdr *phdr, uint64_t state,
                       segment_t *found)
{
    uint64_t start = module->bias + phdr->p_vaddr;
    _Atomic stored_t *list = &lists[hash_word(0, start) % COUNT_OF(lists)];
    stored_t head = *list, fresh = 0;
    if (loader_is_at_rest(state) && (*found = find_seen(head, start, state)))
        return 0;
    struct candidate candidate = {.module = module, .key = usp_module_key(module)};
    /* Whoever loses the exchange searches again, so a segment is never noted twice. */
    while (!(*found = find_same(head, start, &candidate))) {
        int error = fresh ? 0 : make(&candidate, phdr, &fresh);
        if (error)
            return error;
        ((struct segment *)store_at(fresh))->next = head;
        if (atomic_compare_exchange_strong(list, &head, *found = fresh))
            break;
    }
    ((struct segment *)store_at(*found))->seen_in = state;
    return 0;
}

int usp_segment_at(uint64_t address, uint64_t state, struct located *found)
{
    struct loaded module;
    const Elf64_Phdr *phdr =
        usp_loader_find(address, &module) ? usp_loaded_segment_phdr(&module, address) : NULL;
    *found = (struct located){.segment = SEGMENT_NONE};
    if (!phdr)
        return 0;
    *found = (struct located){module.bias + phdr->p_vaddr, phdr->p_memsz, SEGMENT_PERMANENT};
    return module.is_permanent ? 0 : find_or_add(&module, phdr, state, &found->segment);
}

bool usp_segment_is_loaded(const struct segment *segment)
{
    struct loaded module;
    return usp_loader_find(segment->start, &module) &&
           (module.is_permanent ||
            is_same(segment,
                    &(struct candidate){.module = &module, .key = usp_module_key(&module)}));
}
