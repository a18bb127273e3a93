#include "remote/jit_list.h"

#include <stdlib.h>

#include "common/hash.h"
#include "common/sort.h"
#include "elf/dynamic.h"
#include "elf/section.h"
#include "remote/announced.h"
#include "remote/jit_object.h"
#include "remote/module_data.h"

/* As GDB's manual gives them. */
struct descriptor {
    uint32_t version, action;
    uint64_t changed, first;
};

struct list_entry {
    uint64_t next, previous, object, size;
};

enum { RANGES_MAX = 1 << 22 };

/* ---- Reading the lists ---- */

#define FETCH(space, address, place) \
    (memory_read(&(space)->target, address, place, sizeof *(place)) == sizeof *(place))

/* The address of the module's descriptor, or 0. */
static uint64_t find_descriptor(const struct unspool_space *space, const struct mapping *mapping)
{
    static const char name[] = "__jit_debug_descriptor";
    enum { NONE = 1 };
    uint64_t address = mapping->module->jit_descriptor;
    struct mapped_image image;
    mapped_image_init(&image, space, mapping);
    const struct elf_file *elf = address ? NULL : usp_mapped_image_open(&image);
    if (elf) {
        struct elf_dynamic dynamic;
        usp_elf_dynamic(elf, &dynamic);
        address = usp_elf_variable(elf, &dynamic.symbols, name, sizeof(struct descriptor));
        if (!address && usp_elf_symtab(elf, &dynamic.symbols))
            address = usp_elf_variable(elf, &dynamic.symbols, name, sizeof(struct descriptor));
        if (usp_mapped_image_close(&image))
            return 0;
        mapping->module->jit_descriptor = address ? address : NONE;
    }
    return address > NONE ? address + mapping->bias : 0;
}

static void find_descriptors(const struct unspool_space *space, struct announced *announced)
{
    uint64_t last = 0;
    for (size_t i = 0; i < announced->code_count && announced->descriptor_count < DESCRIPTORS_MAX;
         i++) {
        const struct mapping *mapping = mappings_find(&space->mappings, announced->code[i]);
        uint64_t address = mapping && mapping->module ? find_descriptor(space, mapping) : 0;
        if (address && address != last)
            last = announced->descriptors[announced->descriptor_count++] = address;
    }
}

static const struct elf_file *open_object(const struct unspool_space *space,
                                          const struct list_entry *entry, struct jit_object *object)
{
    object->memory = &space->target;
    object->address = entry->object;
    object->size = entry->size;
    return usp_jit_object_open(object);
}

/* A hash of what was last announced or withdrawn. Entries are often made in freed ones' places. */
static uint64_t hash_last_change(const struct unspool_space *space,
                                 const struct announced *announced)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < announced->descriptor_count; i++) {
        struct descriptor descriptor;
        struct list_entry entry;
        struct jit_object object;
        Elf64_Shdr shdr;
        if (!FETCH(space, announced->descriptors[i], &descriptor))
            continue;
        hash = hash_bytes(hash, &descriptor, sizeof descriptor);
        const struct elf_file *elf = descriptor.first && FETCH(space, descriptor.first, &entry)
                                         ? open_object(space, &entry, &object)
                                         : NULL;
        for (uint32_t index = 1; elf && usp_elf_shdr(elf, index, &shdr); index++)
            hash = hash_word(hash_word(hash, shdr.sh_addr), shdr.sh_size);
    }
    return hash;
}

static bool add_range(struct announced *announced, const struct announced_code *range)
{
    if (announced->range_count == announced->range_capacity) {
        size_t capacity = 2 * announced->range_capacity + 16;
        struct announced_code *ranges =
            capacity <= RANGES_MAX ? realloc(announced->ranges, capacity * sizeof *ranges) : NULL;
        if (!ranges)
            return false;
        announced->ranges = ranges;
        announced->range_capacity = capacity;
    }
    announced->ranges[announced->range_count++] = *range;
    return true;
}

/* The process may be changing the list, or have damaged it. Where the links agree both ways, a
 * cycle can only lead back to the first entry. */
static void read_list(const struct unspool_space *space, struct announced *announced,
                      uint64_t address)
{
    struct descriptor descriptor;
    struct list_entry entry;
    if (!FETCH(space, address, &descriptor) || descriptor.version != 1)
        return;
    for (uint64_t at = descriptor.first, previous = 0;
         at && FETCH(space, at, &entry) &&
         (!previous || (entry.previous == previous && at != descriptor.first));
         previous = at, at = entry.next) {
        struct jit_object object;
        Elf64_Shdr shdr;
        const struct elf_file *elf = open_object(space, &entry, &object);
        for (uint32_t index = 1; elf && usp_elf_shdr(elf, index, &shdr); index++) {
            struct announced_code range = {
                {.start = shdr.sh_addr, .end = shdr.sh_addr + shdr.sh_size},
                .age = announced->range_count,
                .descriptor = address,
                .entry = at,
                .object = entry.object,
                .size = entry.size};
            if (section_is_placed_code(&shdr) && !add_range(announced, &range))
                return;
        }
    }
}

/* Some JITs reuse memory without withdrawing what was there: the newer code wins. */
static void sort_ranges(struct announced *announced)
{
    struct announced_code *ranges = announced->ranges;
    size_t kept = 0;
    if (ranges)
        qsort(ranges, announced->range_count, sizeof *ranges, by_first_word);
    for (size_t i = 0; ranges && i < announced->range_count; i++) {
        if (!kept || ranges[kept - 1].mapping.end <= ranges[i].mapping.start)
            ranges[kept++] = ranges[i];
        else if (ranges[i].age < ranges[kept - 1].age)
            ranges[kept - 1] = ranges[i];
    }
    announced->range_count = kept;
}

static void read_once(const struct unspool_space *space, struct announced *announced)
{
    usp_lock(LOCK_ANNOUNCED);
    if (!announced->is_read) {
        find_descriptors(space, announced);
        announced->last_change = hash_last_change(space, announced);
        for (size_t i = 0; i < announced->descriptor_count; i++)
            read_list(space, announced, announced->descriptors[i]);
        sort_ranges(announced);
        announced->is_read = true;
    }
    usp_unlock(LOCK_ANNOUNCED);
}

/* ---- Finding code ---- */

static struct announced_code *find_range(const struct announced *announced, uint64_t address)
{
    const struct announced_code *range =
        sorted_floor(announced->ranges, announced->range_count, sizeof *range, address);
    return range && address < range->mapping.end ? (struct announced_code *)range : NULL;
}

static bool shows_range(const struct mapped_file *file, const struct announced_code *range)
{
    const struct elf_load *load =
        file->module ? identity_segment(&file->module->identity, range->mapping.start) : NULL;
    return load && range->mapping.end - load->address <= load->file_size;
}

static void bind_range(struct announced_code *range, struct mapped_file *file, uint64_t hash)
{
    mapped_file_retain(file);
    range->mapping.file = file;
    range->mapping.module = shows_range(file, range) ? file->module : NULL;
    range->hash = hash;
    range->is_bound = true;
}

/* The object's other sections get the same copy of it. */
static void bind_object(const struct unspool_space *space, struct announced_code *range)
{
    struct mapped_file *file = usp_mapped_file_new("", space->arch->machine);
    if (!file)
        return;
    struct jit_object object = {
        .memory = &space->target, .address = range->object, .size = range->size};
    uint64_t hash = usp_jit_object_bind(&object, range->mapping.start, file);
    bind_range(range, file, hash);
    const struct elf_file *elf = usp_jit_object_open(&object);
    Elf64_Shdr shdr;
    for (uint32_t index = 1; elf && usp_elf_shdr(elf, index, &shdr); index++) {
        struct announced_code *other = find_range(space->announced, shdr.sh_addr);
        if (other && !other->is_bound && other->entry == range->entry && shows_range(file, other))
            bind_range(other, file, hash);
    }
    usp_mapped_file_release(file);
}

static void bind_once(const struct unspool_space *space, struct announced_code *range)
{
    usp_lock(LOCK_ANNOUNCED);
    if (!range->is_bound)
        bind_object(space, range);
    usp_unlock(LOCK_ANNOUNCED);
}

const struct mapping *usp_jit_list_find(const struct unspool_space *space, uint64_t address)
{
    struct announced *announced = space->announced;
    if (!announced)
        return NULL;
    if (!announced->is_read)
        read_once(space, announced);
    struct announced_code *range = find_range(announced, address);
    if (range && !range->is_bound)
        bind_once(space, range);
    return range && range->is_bound && range->mapping.module ? &range->mapping : NULL;
}

static bool is_still_announced(const struct unspool_space *space,
                               const struct announced_code *range)
{
    struct list_entry entry;
    uint64_t link;
    struct jit_object object = {
        .memory = &space->target, .address = range->object, .size = range->size};
    return FETCH(space, range->entry, &entry) && entry.object == range->object &&
           entry.size == range->size &&
           FETCH(space,
                 entry.previous ? entry.previous
                                : range->descriptor + offsetof(struct descriptor, first),
                 &link) &&
           link == range->entry && usp_jit_object_hash(&object) == range->hash;
}

void usp_jit_list_recheck(struct unspool_space *space, uint64_t address, uint64_t *start,
                          uint64_t *end)
{
    struct announced *old = space->announced;
    /* What is read from now on is the truth. */
    if (!old || !old->is_read || !old->descriptor_count)
        return;
    const struct mapping *found = usp_jit_list_find(space, address);
    if (found ? is_still_announced(space, find_range(old, address))
              : hash_last_change(space, old) == old->last_change) {
        *start = found ? found->start : address;
        *end = found ? found->end : address + 1;
        return;
    }
    space->announced = usp_announced_renew(old);
    usp_announced_release(old);
}
