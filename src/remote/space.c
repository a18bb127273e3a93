#include "remote/space.h"

#include <errno.h>
#include <stdlib.h>

#include "remote/announced.h"
#include "remote/corefile.h"

struct unspool_space *usp_space_new(const struct arch *arch)
{
    struct unspool_space *space = calloc(1, sizeof *space);
    if (space)
        space->arch = arch;
    return space;
}

struct unspool_space *usp_space_copy(const struct unspool_space *from)
{
    struct unspool_space *space = malloc(sizeof *space);
    if (space) {
        *space = *from;
        usp_mappings_copy(&space->mappings, &from->mappings);
        usp_announced_retain(space->announced);
        if (space->core)
            space->core->users++;
    }
    return space;
}

void usp_space_free(struct unspool_space *space)
{
    if (space) {
        usp_mappings_free(&space->mappings);
        usp_announced_release(space->announced);
        usp_corefile_release(space->core);
        free(space);
    }
}

/* Adds a mapping that is taken for code, and gives up the caller's use of `file`, which is null for
 * generated code. Returns -ENOMEM if it was not added, and else 0 or why it cannot be used. */
static int map(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
               struct mapped_file *file)
{
    struct mapping mapping = {.start = start,
                              .end = start + size,
                              .offset = offset,
                              .file = file,
                              .kind = file ? MAPPING_UNUSABLE : MAPPING_GENERATED};
    int verdict = file ? file->error : 0;
    if (file && file->module) {
        const struct elf_layout *layout = &file->module->identity.layout;
        if (usp_elf_layout_bias(layout, start, size, offset - file->base, &mapping.bias))
            mapping.module = file->module;
        else
            verdict = -ERANGE;
    }
    int error = usp_mappings_replace(&space->mappings, mapping.start, mapping.end, &mapping);
    usp_mapped_file_release(file);
    return error ? error : verdict;
}

/* Where the member that is mapped from `offset` starts, or 0. One may lie after its host's
 * segments, or amid their constant data, which some linkers put in the text. A mapping from there
 * is mostly a piece of that text, so the search is short, and all of it must be the member's code.
 */
static uint64_t find_member(const struct mapped_file *file, const char *path, uint64_t offset,
                            uint64_t size)
{
    enum { REACH = 128 << 20, REACH_IN_TEXT = 1 << 20 };
    bool is_in_text = false;
    if (!offset || (!file->module && file->error != -UNSPOOL_ENOTELF))
        return 0;
    for (uint32_t i = 0; file->module && i < file->module->identity.layout.count; i++) {
        const struct elf_load *load = &file->module->identity.layout.segments[i];
        bool is_inside = offset - load->offset < load->file_size;
        if (offset == page_down(load->offset) || (is_inside && load->flags & PF_W))
            return 0;
        is_in_text |= is_inside && load->flags & PF_X;
    }
    return is_in_text ? usp_image_file_find_member(path, offset, size, REACH_IN_TEXT)
                      : usp_image_file_find_member(path, offset, 1, REACH);
}

static bool has_build_id(const struct mapped_file *file, struct span id)
{
    return file->module && build_id_is(&file->module->identity.build_id, id.data, id.size);
}

int usp_space_map_file(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                       const char *path, struct span build_id)
{
    if (!path)
        return map(space, start, size, offset, NULL);
    struct mapped_file *file = usp_mapped_file_new(path, space->arch->machine);
    if (!file)
        return -ENOMEM;
    usp_mapped_file_set_file(file, path);
    /* For a member, the kernel and perf give the build-id of its host. */
    bool is_believed = !build_id.size || has_build_id(file, build_id);
    file->base = find_member(file, path, offset, size);
    if (file->base) {
        usp_mapped_file_refuse(file, 0);
        usp_mapped_file_set_file(file, path);
    }
    if (build_id.size) {
        file->build_id.size = build_id.size;
        memcpy(file->build_id.bytes, build_id.data, build_id.size);
    }
    if (file->module && !is_believed && !has_build_id(file, build_id))
        usp_mapped_file_refuse(file, -UNSPOOL_EBUILDID);
    return map(space, start, size, offset, file);
}

int usp_space_map_bytes(struct unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                        const char *name, struct span image)
{
    struct mapped_file *file = usp_mapped_file_new(name, space->arch->machine);
    if (!file)
        return -ENOMEM;
    usp_mapped_file_set_bytes(file, image.data, image.size);
    return map(space, start, size, offset, file);
}
