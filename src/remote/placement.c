#include "remote/placement.h"

#include <errno.h>
#include <stdlib.h>

#include "common/sort.h"
#include "remote/announced.h"

enum {
    HEADER_REACH = 64, /* how many areas back a module's ELF header is sought */
    MEMBER_REACH = 4,  /* the same for a member, where each area is a candidate */
    VDSO_BYTES_MAX = 1 << 20
};

const struct area *usp_placement_find(const struct placement *placement, uint64_t address)
{
    const struct area *area =
        sorted_floor(placement->areas, placement->count, sizeof *area, address);
    return area && address < area->end ? area : NULL;
}

const struct area *usp_placement_before(const struct placement *placement, const struct area *area)
{
    for (const struct area *at = area; at > placement->areas;)
        if (!area_shares_file(--at, area))
            return at;
    return NULL;
}

/* Whether the header at `start` has a segment that `area` shows. */
static bool explains(const struct elf_layout *layout, uint64_t start, const struct area *area)
{
    const struct elf_load *first = layout->segments;
    uint64_t bias = start - (first->address - first->offset);
    for (const struct elf_load *load = first; load < first + layout->count; load++)
        if (bias + load->address - load->offset == area->start - area->offset)
            return true;
    return false;
}

/* Where the header is part of the text, as on aarch64, it moves with that to other pages. They then
 * come just before the file's own areas. */
static bool read_moved_headers(const struct placement *placement, const struct area *area,
                               struct identity *seen)
{
    const struct area *text = usp_placement_before(placement, area);
    return text && text->use == AREA_CODE &&
           !usp_identity_of_loaded(seen, placement->memory.read, placement->memory.arg,
                                   text->start) &&
           explains(&seen->layout, text->start, area);
}

/* Returns 0, -UNSPOOL_ENOTELF if the file is seen to be no module, or another error. */
static int read_headers(const struct placement *placement, const struct area *area,
                        struct identity *seen)
{
    size_t index = area - placement->areas;
    for (size_t back = 0; back <= MIN(index, HEADER_REACH); back++) {
        const struct area *first = area - back;
        if (first->offset || !area_shares_file(first, area))
            continue;
        int error = usp_identity_of_loaded(seen, placement->memory.read, placement->memory.arg,
                                           first->start);
        if (error != -EFAULT)
            return error;
    }
    if (read_moved_headers(placement, area, seen))
        return 0;
    /* Generators of code map such memory, and it has a name though it never had a file. */
    static const char *const fileless[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(fileless); i++)
        if (!strncmp(area->name, fileless[i], strlen(fileless[i])))
            return -UNSPOOL_ENOTELF;
    return -EFAULT;
}

static void bind_vdso(const struct placement *placement, const struct area *area,
                      struct mapped_file *file)
{
    size_t size = MIN(area->end - area->start, VDSO_BYTES_MAX);
    void *image = malloc(size);
    if (!image)
        file->error = -ENOMEM;
    else if (memory_read(&placement->memory, area->start, image, size) != size)
        file->error = -EFAULT;
    else
        usp_mapped_file_set_bytes(file, image, size);
    free(image);
}

static struct mapped_file *bind_file(const struct placement *placement, const struct area *area)
{
    struct mapped_file *file = usp_mapped_file_new(area->name, placement->machine);
    if (!file)
        return NULL;
    if (!strcmp(area->name, "[vdso]")) {
        bind_vdso(placement, area, file);
    } else if (area->name[0] == '/' || area->path) {
        struct identity seen;
        int error = read_headers(placement, area, &seen);
        if (!error)
            file->build_id = seen.build_id;
        placement->bind(placement, area, error ? NULL : &seen, file);
        if (!file->module && error == -UNSPOOL_ENOTELF)
            file->error = error;
    }
    return file;
}

/* How many of a module's segments are not where `bias` would put them. Text may have been moved
 * to other pages, such as huge ones. */
static unsigned count_misplaced(const struct placement *placement, const struct area *own,
                                const struct mapped_file *file, uint64_t bias)
{
    const struct elf_layout *layout = &file->module->identity.layout;
    unsigned misplaced = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        const struct area *area = usp_placement_find(placement, bias + load->address);
        if (!load->file_size)
            continue;
        if (area && area_shares_file(area, own))
            misplaced +=
                area->offset + (bias + load->address - area->start) != file->base + load->offset ||
                (load->flags & PF_X && area->use == AREA_DATA);
        else
            misplaced += !area || area->use != AREA_CODE || !(load->flags & PF_X);
    }
    return misplaced;
}

/* Segments may share a page of the file, so an offset does not tell which of them an area shows.
 * The right choice is the one that also explains the areas around it. */
static bool find_bias(const struct placement *placement, const struct area *area,
                      const struct mapped_file *file, uint64_t *bias)
{
    const struct elf_layout *layout = &file->module->identity.layout;
    unsigned best = UINT32_MAX;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        if (!load->file_size || (area->offset - load->offset >= load->file_size &&
                                 load->offset - area->offset >= area->end - area->start))
            continue;
        uint64_t candidate = (area->start - area->offset) - (load->address - load->offset);
        bool is_alike = !(load->flags & PF_X) == (area->use == AREA_DATA);
        unsigned faults = 2 * count_misplaced(placement, area, file, candidate) + !is_alike;
        if (faults < best) {
            best = faults;
            *bias = candidate;
        }
    }
    return best != UINT32_MAX;
}

/* Data files are left unopened. When all of a module's text has been moved, its file has no code
 * area of its own, only one next to it. */
static bool may_be_module(const struct placement *placement, size_t from, size_t to)
{
    const struct area *areas = placement->areas;
    for (size_t i = from; i < to; i++)
        if (areas[i].use != AREA_DATA)
            return true;
    return (from && areas[from - 1].use == AREA_CODE) ||
           (to < placement->count && areas[to].use == AREA_CODE);
}

static struct mapping map_area(const struct placement *placement, const struct area *area,
                               struct mapped_file *file)
{
    struct mapping mapping = {
        .start = area->start, .end = area->end, .offset = area->offset, .file = file};
    /* A build-id in memory shows that it was an ELF file when it was mapped. */
    bool is_elf = file && (file->error != -UNSPOOL_ENOTELF || file->build_id.size);
    if (file && file->module && find_bias(placement, area, file, &mapping.bias))
        mapping.module = file->module;
    else if (area->use != AREA_DATA && is_elf)
        mapping.kind = MAPPING_UNUSABLE;
    else if (area->use == AREA_CODE)
        mapping.kind = MAPPING_GENERATED;
    return mapping;
}

/* Areas [from, to) show one file, or are one anonymous area. */
static int map_run(const struct placement *placement, size_t from, size_t to,
                   struct mappings *mappings)
{
    const struct area *first = &placement->areas[from];
    struct mapped_file *file = NULL;
    if (first->name) {
        /* The last area, because the header is sought backwards. */
        file = may_be_module(placement, from, to)
                   ? bind_file(placement, &placement->areas[to - 1])
                   : usp_mapped_file_new(first->name, placement->machine);
        if (!file)
            return -ENOMEM;
    }
    int error = 0;
    for (size_t i = from; i < to && !error; i++) {
        struct mapping mapping = map_area(placement, &placement->areas[i], file);
        error = usp_mappings_replace(mappings, mapping.start, mapping.end, &mapping);
    }
    usp_mapped_file_release(file);
    return error;
}

static uint64_t module_end(const struct mapped_file *file, uint64_t bias)
{
    const struct elf_layout *layout = &file->module->identity.layout;
    uint64_t end = 0;
    for (uint32_t i = 0; i < layout->count; i++)
        end = MAX(end, layout->segments[i].address + layout->segments[i].file_size);
    return bias + end;
}

/* The member of a bigger file that `area` shows, or null. Its header starts an area, but a core
 * does not hold that page. */
static struct mapped_file *bind_member(const struct placement *placement, const struct area *area,
                                       uint64_t *bias)
{
    for (long back = 0; back <= MIN(area - placement->areas, MEMBER_REACH); back++) {
        const struct area *first = area - back;
        if (!first->offset || first->offset > area->offset || !area_shares_file(first, area))
            continue;
        struct identity seen;
        int error = usp_identity_of_loaded(&seen, placement->memory.read, placement->memory.arg,
                                           first->start);
        struct mapped_file *file =
            !error || error == -EFAULT ? usp_mapped_file_new(area->name, placement->machine) : NULL;
        if (!file)
            continue;
        file->base = first->offset;
        placement->bind(placement, area, error ? NULL : &seen, file);
        if (file->module) {
            const struct elf_load *load = file->module->identity.layout.segments;
            *bias = first->start - (load->address - load->offset);
            if (area->start < module_end(file, *bias) &&
                !count_misplaced(placement, area, file, *bias))
                return file;
        }
        usp_mapped_file_release(file);
    }
    return NULL;
}

struct mapped_file *usp_placement_bind(const struct placement *placement, const struct area *area)
{
    uint64_t bias;
    struct mapped_file *member = bind_member(placement, area, &bias);
    return member ? member : bind_file(placement, area);
}

/* Gives the member all the areas that lie within it. */
static int map_member(const struct placement *placement, const struct area *own,
                      struct mapped_file *file, uint64_t bias, struct mappings *mappings)
{
    const struct area *area =
        usp_placement_find(placement, bias + file->module->identity.layout.segments->address);
    int error = 0;
    for (; area && !error && area < placement->areas + placement->count &&
           area->start < module_end(file, bias);
         area++) {
        struct mapping mapping = {area->start,  area->end, area->offset, bias,
                                  file->module, file,      MAPPING_DATA};
        if (area_shares_file(area, own))
            error = usp_mappings_replace(mappings, area->start, area->end, &mapping);
    }
    return error;
}

/* Members are sought only where the file as a whole explains nothing. */
static int map_members(const struct placement *placement, struct mappings *mappings)
{
    int error = 0;
    for (const struct area *area = placement->areas;
         !error && area < placement->areas + placement->count; area++) {
        const struct mapping *mapping =
            area->use != AREA_DATA && area->offset ? mappings_find(mappings, area->start) : NULL;
        if (!mapping ||
            (mapping->module && !count_misplaced(placement, area, mapping->file, mapping->bias)))
            continue;
        uint64_t bias;
        struct mapped_file *file = bind_member(placement, area, &bias);
        if (file)
            error = map_member(placement, area, file, bias, mappings);
        usp_mapped_file_release(file);
    }
    return error;
}

/* Gives `text` to the module of the area `owner` if it lies where that has code. */
static void claim_moved_text(const struct placement *placement, const struct mappings *mappings,
                             size_t owner, struct mapping *text)
{
    const struct mapping *own = mappings_find(mappings, placement->areas[owner].start);
    if (!own || !own->module)
        return;
    const struct elf_layout *layout = &own->module->identity.layout;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        uint64_t start = own->bias + load->address;
        if (load->flags & PF_X && text->start < start + load->file_size && start < text->end &&
            !count_misplaced(placement, &placement->areas[owner], own->file, own->bias)) {
            usp_mapped_file_release(text->file);
            mapped_file_retain(own->file);
            text->file = own->file;
            text->module = own->module;
            text->bias = own->bias;
            text->offset = own->file->base + load->offset + (text->start - start);
            return;
        }
    }
}

static void claim_all_moved_text(const struct placement *placement, struct mappings *mappings)
{
    for (size_t i = 0, below = 0; i < placement->count; i++) {
        /* No copy shares these mappings yet. */
        struct mapping *own = (struct mapping *)mappings_find(mappings, placement->areas[i].start);
        if (own && own->module) {
            below = i;
        } else if (own && placement->areas[i].use == AREA_CODE) {
            claim_moved_text(placement, mappings, below, own);
            /* The loader may leave a gap of the file, which shows no segment, after the text. */
            for (size_t above = i + 1; !own->module && above < MIN(i + 3, placement->count);
                 above++)
                claim_moved_text(placement, mappings, above, own);
        }
    }
}

int usp_placement_apply(const struct placement *placement, struct unspool_space *space)
{
    struct mappings mappings = {0};
    int error = 0;
    for (size_t from = 0, to; !error && from < placement->count; from = to) {
        to = from + 1;
        while (to < placement->count &&
               area_shares_file(&placement->areas[from], &placement->areas[to]))
            to++;
        error = map_run(placement, from, to, &mappings);
    }
    if (error || map_members(placement, &mappings)) {
        usp_mappings_free(&mappings);
        return -ENOMEM;
    }
    claim_all_moved_text(placement, &mappings);
    /* Only now, so that the files of the old mappings are still held when the new ones ask. */
    usp_mappings_free(&space->mappings);
    space->mappings = mappings;
    usp_announced_release(space->announced);
    space->announced = usp_announced_new(placement->areas, placement->count);
    space->reader = space->target = placement->memory;
    return 0;
}
