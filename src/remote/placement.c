#include "remote/placement.h"

#include <errno.h>
#include <stdlib.h>

enum {
    HEADER_REACH = 64, /* how many areas back a module's ELF header is sought */
    VDSO_BYTES_MAX = 1 << 20
};

const struct area *usp_survey_find(const struct survey *survey, uint64_t address)
{
    const struct area *area = sorted_floor(survey->areas, survey->count, sizeof *area, address);
    return area && address < area->end ? area : NULL;
}

/* Returns 0, -UNSPOOL_ENOTELF if the file is seen to be no module, or another error. */
static int read_headers(const struct survey *survey, const struct area *area, struct summary *seen)
{
    size_t index = area - survey->areas;
    for (size_t back = 0; back <= MIN(index, HEADER_REACH); back++) {
        const struct area *first = area - back;
        if (first->offset || !area_shares_file(first, area))
            continue;
        int error =
            usp_summary_of_loaded(seen, survey->memory.read, survey->memory.arg, first->start);
        if (error != -EFAULT)
            return error;
    }
    /* Generators of code map such memory, and it has a name though it never had a file. */
    static const char *const fileless[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(fileless); i++)
        if (!strncmp(area->name, fileless[i], strlen(fileless[i])))
            return -UNSPOOL_ENOTELF;
    return -EFAULT;
}

static void bind_vdso(const struct survey *survey, const struct area *area, struct binding *binding)
{
    size_t size = MIN(area->end - area->start, VDSO_BYTES_MAX);
    void *image = malloc(size);
    if (!image)
        binding->error = -ENOMEM;
    else if (memory_read(&survey->memory, area->start, image, size) != size)
        binding->error = -EFAULT;
    else
        usp_binding_set_bytes(binding, image, size);
    free(image);
}

struct binding *usp_survey_bind(const struct survey *survey, const struct area *area)
{
    struct binding *binding = usp_binding_new(area->name);
    if (!binding)
        return NULL;
    if (!strcmp(area->name, "[vdso]")) {
        bind_vdso(survey, area, binding);
    } else if (area->name[0] == '/' || area->path) {
        struct summary seen;
        int error = read_headers(survey, area, &seen);
        if (!error)
            binding->build_id = seen.build_id;
        survey->bind(survey, area, error ? NULL : &seen, binding);
        if (!binding->module && error == -UNSPOOL_ENOTELF)
            binding->error = error;
    }
    return binding;
}

/* How many of a module's segments are not where `bias` would put them. Text may have been moved
 * to other pages, such as huge ones. */
static unsigned count_misplaced(const struct survey *survey, const struct area *own,
                                const struct elf_layout *layout, uint64_t bias)
{
    unsigned misplaced = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        const struct area *area = usp_survey_find(survey, bias + load->address);
        if (!load->file_size)
            continue;
        if (area && area_shares_file(area, own))
            misplaced += area->offset + (bias + load->address - area->start) != load->offset ||
                         (load->flags & PF_X && area->use == AREA_DATA);
        else
            misplaced += !area || area->use != AREA_CODE || !(load->flags & PF_X);
    }
    return misplaced;
}

/* Segments may share a page of the file, so an offset does not tell which of them an area shows.
 * The right choice is the one that also explains the areas around it. */
static bool find_bias(const struct survey *survey, const struct area *area,
                      const struct elf_layout *layout, uint64_t *bias)
{
    unsigned best = UINT32_MAX;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        if (!load->file_size || (area->offset - load->offset >= load->file_size &&
                                 load->offset - area->offset >= area->end - area->start))
            continue;
        uint64_t candidate = (area->start - area->offset) - (load->address - load->offset);
        bool is_alike = !(load->flags & PF_X) == (area->use == AREA_DATA);
        unsigned faults = 2 * count_misplaced(survey, area, layout, candidate) + !is_alike;
        if (faults < best) {
            best = faults;
            *bias = candidate;
        }
    }
    return best != UINT32_MAX;
}

/* Data files are left unopened. When all of a module's text has been moved, its file has no code
 * area of its own, only one next to it. */
static bool may_be_module(const struct survey *survey, size_t from, size_t to)
{
    const struct area *areas = survey->areas;
    for (size_t i = from; i < to; i++)
        if (areas[i].use != AREA_DATA)
            return true;
    return (from && areas[from - 1].use == AREA_CODE) ||
           (to < survey->count && areas[to].use == AREA_CODE);
}

static struct mapping map_area(const struct survey *survey, const struct area *area,
                               struct binding *binding)
{
    struct mapping mapping = {
        .start = area->start, .end = area->end, .offset = area->offset, .binding = binding};
    /* A build-id in memory shows that it was an ELF file when it was mapped. */
    bool is_elf = binding && (binding->error != -UNSPOOL_ENOTELF || binding->build_id.size);
    if (binding && binding->module &&
        find_bias(survey, area, &binding->module->summary.layout, &mapping.bias))
        mapping.module = binding->module;
    else if (area->use != AREA_DATA && is_elf)
        mapping.kind = MAPPING_UNUSABLE;
    else if (area->use == AREA_CODE)
        mapping.kind = MAPPING_GENERATED;
    return mapping;
}

/* Areas [from, to) show one file, or are one anonymous area. */
static int map_run(const struct survey *survey, size_t from, size_t to, struct mappings *mappings)
{
    const struct area *first = &survey->areas[from];
    struct binding *binding = NULL;
    if (first->name) {
        /* The last area, because the header is sought backwards. */
        binding = may_be_module(survey, from, to) ? usp_survey_bind(survey, &survey->areas[to - 1])
                                                  : usp_binding_new(first->name);
        if (!binding)
            return -ENOMEM;
    }
    int error = 0;
    for (size_t i = from; i < to && !error; i++) {
        struct mapping mapping = map_area(survey, &survey->areas[i], binding);
        error = usp_mappings_replace(mappings, mapping.start, mapping.end, &mapping);
    }
    usp_binding_release(binding);
    return error;
}

/* Gives `text` to the module of the area `owner` if it lies where that has code. */
static void claim_moved_text(const struct survey *survey, struct mapping *mappings, size_t owner,
                             struct mapping *text)
{
    const struct mapping *own = &mappings[owner];
    if (!own->module)
        return;
    const struct elf_layout *layout = &own->module->summary.layout;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        uint64_t start = own->bias + load->address;
        if (load->flags & PF_X && text->start < start + load->file_size && start < text->end &&
            !count_misplaced(survey, &survey->areas[owner], layout, own->bias)) {
            usp_binding_release(text->binding);
            binding_retain(own->binding);
            text->binding = own->binding;
            text->module = own->module;
            text->bias = own->bias;
            text->offset = load->offset + (text->start - start);
            return;
        }
    }
}

static void claim_all_moved_text(const struct survey *survey, struct mappings *mappings)
{
    struct mapping *all = mappings->first;
    for (size_t i = 0, below = 0; i < mappings->count; i++) {
        if (all[i].module) {
            below = i;
        } else if (survey->areas[i].use == AREA_CODE) {
            claim_moved_text(survey, all, below, &all[i]);
            if (!all[i].module && i + 1 < mappings->count)
                claim_moved_text(survey, all, i + 1, &all[i]);
        }
    }
}

int usp_survey_apply(const struct survey *survey, struct unspool_space *space)
{
    struct mappings mappings = {0};
    for (size_t from = 0, to; from < survey->count; from = to) {
        to = from + 1;
        while (to < survey->count && area_shares_file(&survey->areas[from], &survey->areas[to]))
            to++;
        if (map_run(survey, from, to, &mappings)) {
            usp_mappings_free(&mappings);
            return -ENOMEM;
        }
    }
    claim_all_moved_text(survey, &mappings);
    /* Only now, so that the files of the old mappings are still held when the new ones ask. */
    usp_mappings_free(&space->mappings);
    space->mappings = mappings;
    space->reader = space->target = survey->memory;
    return 0;
}
