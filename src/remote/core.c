#include "remote/core.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/hash.h"
#include "remote/core_links.h"
#include "remote/placement.h"

static bool is_dumped_code(const struct placement *placement, const struct area *area)
{
    uint8_t last;
    return area->use == AREA_CODE && memory_read(&placement->memory, area->end - 1, &last, 1);
}

/* By default a core has only the first page of a mapped ELF file. Text that was moved to anonymous
 * pages is dumped, and comes just before the file's last areas. */
static bool holds_text(const struct placement *placement, const struct area *area)
{
    const struct area *before = usp_placement_before(placement, area);
    bool has_own_code = false;
    for (const struct area *at = before ? before + 1 : placement->areas; at <= area; at++) {
        if (is_dumped_code(placement, at))
            return true;
        has_own_code |= at->use == AREA_CODE;
    }
    return !has_own_code && before && !before->name && is_dumped_code(placement, before);
}

static int bind_file(struct mapped_file *file, const char *path, const struct identity *seen)
{
    if (!usp_mapped_file_set_file(file, path) && seen &&
        !usp_identity_agrees(&file->module->identity, seen))
        usp_mapped_file_refuse(file, seen->build_id.size ? -UNSPOOL_EBUILDID : -ESTALE);
    return file->error;
}

/* What is at the path of a deleted file is another file, unless it has the same build-id. */
static int bind_under(struct mapped_file *file, const char *root, const char *name,
                      const struct identity *seen)
{
    static const char mark[] = " (deleted)";
    char path[PATH_MAX];
    size_t length = snprintf(path, sizeof path, "%s%s", root, name);
    if (length >= sizeof path)
        return file->error = -ENAMETOOLONG;
    size_t stem = length - (sizeof mark - 1);
    if (!bind_file(file, path, seen) || length < sizeof mark || strcmp(path + stem, mark) != 0 ||
        !seen || !seen->build_id.size)
        return file->error;
    path[stem] = '\0';
    return bind_file(file, path, seen);
}

/* What a root lacks is taken from this machine only if the core can tell that it is the same. */
static int bind_name(const struct core *core, struct mapped_file *file, const char *name,
                     const struct identity *seen)
{
    int error = core->root ? bind_under(file, core->root, name, seen) : -ENOENT;
    if (!error || (core->root && !seen) || !bind_under(file, "", name, seen) || error == -ENOENT)
        return file->error;
    return file->error = error;
}

static void bind_area(const struct placement *placement, const struct area *area,
                      const struct identity *seen, struct mapped_file *file)
{
    const struct core *core = placement->memory.arg;
    if (area->path) {
        bind_file(file, area->path, seen);
        return;
    }
    if (!bind_name(core, file, area->name, seen) || !seen || !holds_text(placement, area))
        return;
    /* Another core may hold more or less of the same image. */
    usp_mapped_file_set_loaded(file, seen,
                               hash_bytes(area->start, &core->file.stamp, sizeof core->file.stamp));
}

/* Merges the files with the segments; gdb writes no segment for what it leaves out. An area that
 * overlaps an earlier one can only be damage. */
static size_t list_areas(const struct core *core, struct area *areas)
{
    size_t count = 0;
    for (size_t file = 0, next = 0; file < core->file_count || next < core->segment_count;) {
        struct area area = {.start = UINT64_MAX};
        if (file < core->file_count && (next == core->segment_count ||
                                        core->files[file].start <= core->segments[next].address))
            area = core->files[file++];
        if (next < core->segment_count && core->segments[next].address <= area.start) {
            const struct core_segment *segment = &core->segments[next++];
            area.use = segment->is_code ? AREA_CODE : AREA_DATA;
            if (!area.name) {
                area.start = segment->address;
                area.end = segment->address + segment->memory_size;
                area.name = core->vdso && area.start == core->vdso ? "[vdso]" : NULL;
            }
        }
        if (!count || areas[count - 1].end <= area.start)
            areas[count++] = area;
    }
    return count;
}

/* The file that goes with a nameless area of code is taken to show its first text segment. */
static void name_area(const struct core *core, struct area *area, const char *path)
{
    struct image_file file;
    struct elf_layout layout;
    area->name = path;
    if (area->use != AREA_CODE || usp_image_file_open(&file, path))
        return;
    usp_elf_layout(&file.elf, &layout);
    for (uint32_t i = layout.count; i--;)
        if (layout.segments[i].flags & PF_X)
            area->offset = layout.segments[i].offset & -core->page_bytes;
    usp_image_file_close(&file);
}

/* The list has the newest first, and the newest wins. */
static void apply_added(const struct placement *placement, struct area *areas,
                        const struct added_file *added)
{
    for (; added; added = added->next) {
        const struct area *found = usp_placement_find(placement, added->address);
        if (found && !found->name)
            name_area(placement->memory.arg, &areas[found - areas], added->path);
        for (size_t i = 0; found && i < placement->count; i++)
            if (!areas[i].path && area_shares_file(&areas[i], found))
                areas[i].path = added->path;
    }
}

/* Why the file at `address` cannot be used, or 0. */
static int check_file(const struct placement *placement, uint64_t address)
{
    const struct area *area = usp_placement_find(placement, address);
    if (!area)
        return -EINVAL;
    struct mapped_file *file = usp_placement_bind(placement, area);
    int error = file ? file->error : -ENOMEM;
    usp_mapped_file_release(file);
    return error;
}

static int map_core(struct unspool_space *space, struct core *core)
{
    struct area *areas = calloc(core->file_count + core->segment_count + 1, sizeof *areas);
    if (!areas)
        return -ENOMEM;
    struct placement placement = {
        areas, list_areas(core, areas), {usp_corefile_read, core}, space->arch->machine, bind_area};
    apply_added(&placement, areas, core->added);
    int error = core->added ? check_file(&placement, core->added->address) : 0;
    if (!error)
        error = usp_placement_apply(&placement, space);
    free(areas);
    return error;
}

int usp_core_load(struct unspool_space *space, const char *path)
{
    struct core *core = NULL;
    int error = usp_corefile_open(path, &core);
    if (!error) {
        space->arch = core->arch;
        space->code_mask = core->code_mask;
    }
    if (!error && !core->files)
        error = usp_core_links_list(core, path);
    if (!error)
        error = map_core(space, core);
    if (error)
        usp_corefile_release(core);
    else
        space->core = core;
    return error;
}

const struct core_info *usp_core_info(const struct unspool_space *space)
{
    return space->core ? &space->core->info : NULL;
}

bool usp_core_segment_address(const struct unspool_space *space, int index, uint64_t *address)
{
    Elf64_Phdr phdr;
    if (!space->core || index < 0 || !usp_elf_phdr(&space->core->file.elf, index, &phdr) ||
        phdr.p_type != PT_LOAD)
        return false;
    *address = phdr.p_vaddr;
    return true;
}

int usp_core_add_file(struct unspool_space *space, uint64_t address, const char *path)
{
    struct core *core = space->core;
    if (!core)
        return -EINVAL;
    size_t size = strlen(path) + 1;
    struct added_file *added = malloc(sizeof *added + size);
    if (!added)
        return -ENOMEM;
    added->next = core->added;
    added->address = address;
    memcpy(added->path, path, size);
    core->added = added;
    int error = map_core(space, core);
    if (error) {
        core->added = added->next;
        free(added);
    }
    return error;
}

int usp_core_set_files(struct unspool_space *space, const char *program, const char *root)
{
    struct core *core = space->core;
    if (!core)
        return -EINVAL;
    char *former = core->root;
    core->root = root ? strdup(root) : NULL;
    int error = -ENOMEM;
    if (core->root || !root)
        error = program ? usp_core_add_file(space, core->phdrs, program) : map_core(space, core);
    free(error ? core->root : former);
    if (error)
        core->root = former;
    return error;
}
