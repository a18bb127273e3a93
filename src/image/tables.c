#include "image/tables.h"

#include <errno.h>

#include "image/eh_search.h"
#include "image/unpack.h"

int usp_frames_index(struct frames *frames)
{
    const struct dwarf_section *section = &frames->section;
    size_t count = usp_dwarf_index_build(section, section->bytes.address, NULL, 0);
    int error = usp_pages_new(&frames->index, count * sizeof(struct pair));
    if (!error && count)
        usp_dwarf_index_build(section, section->bytes.address, frames->index.data, count);
    return error;
}

enum unspool_end usp_frames_find(const struct frames *frames, uint64_t address,
                                 struct dwarf_fde *fde)
{
    return usp_dwarf_index_find(frames->index.data, frames->index.size / sizeof(struct pair),
                                &frames->section, address, fde);
}

void usp_frames_free(struct frames *frames)
{
    pages_free(&frames->copy);
    pages_free(&frames->index);
    frames->section = (struct dwarf_section){0};
}

static NOINLINE int copy_debug_frame(struct pages *copy, const struct elf_file *file)
{
    Elf64_Shdr shdr;
    if (!usp_elf_section_find(file, SECTION_DEBUG_FRAME, &shdr))
        return -ENOENT;
    return usp_unpack_section(copy, file, &shdr);
}

static NOINLINE int copy_separate_debug_frame(struct pages *copy, const struct elf_file *image,
                                              const struct origin *origin)
{
    struct image_file debug;
    int error = usp_debugfile_open(&debug, image, origin, SECTION_DEBUG_FRAME);
    if (error)
        return error;
    error = copy_debug_frame(copy, &debug.elf);
    return usp_image_file_close(&debug) ? error : -EAGAIN;
}

int usp_frames_load_debug(struct frames *frames, const struct elf_file *image,
                          const struct origin *origin)
{
    *frames = (struct frames){0};
    int error = copy_debug_frame(&frames->copy, image);
    if (error == -ENOENT)
        error = copy_separate_debug_frame(&frames->copy, image, origin);
    if (!error) {
        frames->section.bytes = pages_span(&frames->copy, 0);
        frames->section.is_debug_frame = true;
        error = usp_frames_index(frames);
    }
    if (error)
        usp_frames_free(frames);
    return error_if_passing(error);
}

static int copy_eh_frame(struct frames *frames, const struct elf_file *image,
                         struct elf_extent extent)
{
    int error = usp_image_copy(&frames->copy, image, extent);
    frames->section.bytes = pages_span(&frames->copy, extent.address);
    return error;
}

static bool is_usual(const struct dwarf_hdr *hdr)
{
    return hdr->count && hdr->encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

/* lld 14 sorts the offsets as if they were unsigned, so code above the header comes before code
 * below it. The ends of the table give that away. */
bool usp_tables_hdr_is_sorted(const struct dwarf_hdr *hdr)
{
    if (!is_usual(hdr))
        return hdr->count;
    int32_t first, last;
    memcpy(&first, hdr->table.data, sizeof first);
    memcpy(&last, hdr->table.data + (hdr->count - 1) * 2 * sizeof last, sizeof last);
    return first <= last;
}

/* The header does not say where .eh_frame ends, and the rest of its segment may be far larger.
 * The last FDE in the table does. */
static struct elf_extent measure_eh_frame(const struct elf_file *image, const struct dwarf_hdr *hdr)
{
    struct elf_extent extent = usp_elf_extent_from(image, hdr->eh_frame);
    if (!is_usual(hdr))
        return extent;

    int32_t last = INT32_MIN, entry[2];
    for (size_t i = 0; i < hdr->count; i++) {
        memcpy(entry, hdr->table.data + i * sizeof entry, sizeof entry);
        last = MAX(last, entry[1]);
    }
    struct elf_extent rest = extent_skip(extent, hdr->address + last - extent.address);
    uint32_t length;
    if (usp_elf_take(image, &rest, &length, sizeof length, 1))
        extent.size -= extent_skip(rest, length).size;
    return extent;
}

static int load_by_hdr(struct tables *tables, const struct elf_file *image)
{
    struct elf_extent extent = usp_elf_segment(image, PT_GNU_EH_FRAME);
    int error = usp_image_copy(&tables->hdr_copy, image, extent);
    if (error)
        return error;
    if (!usp_dwarf_hdr_parse(pages_span(&tables->hdr_copy, extent.address), &tables->hdr))
        return -ENOENT;
    extent = measure_eh_frame(image, &tables->hdr);
    return extent.size ? copy_eh_frame(&tables->eh_frame, image, extent) : -ENOENT;
}

static int search_segments(const struct elf_file *image, struct elf_extent *found)
{
    struct frame_chain best = {.code_start = UINT64_MAX};
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(image, i, &phdr); i++)
        frame_chain_add_code(&best, &phdr, 0);

    for (uint32_t i = 0; usp_elf_phdr(image, i, &phdr); i++) {
        if (!may_hold_eh_frame(&phdr))
            continue;
        struct pages copy;
        int error = usp_image_copy(&copy, image, usp_elf_phdr_extent(image, &phdr));
        if (usp_error_may_pass(error))
            return error;
        usp_eh_search(pages_span(&copy, phdr.p_vaddr), &best);
        pages_free(&copy);
    }
    *found = usp_elf_extent_from(image, best.found.address);
    found->size = MIN(found->size, best.found.size);
    return 0;
}

static int load_without_hdr(struct frames *frames, const struct elf_file *image)
{
    struct elf_extent extent = {0};
    Elf64_Shdr shdr;
    int error = 0;
    if (usp_elf_section_find(image, SECTION_EH_FRAME, &shdr))
        extent = usp_elf_shdr_extent(image, &shdr);
    else
        error = search_segments(image, &extent);
    return error ? error : copy_eh_frame(frames, image, extent);
}

int usp_tables_load(struct tables *tables, const struct elf_file *image,
                    const struct origin *origin)
{
    *tables = (struct tables){0};
    int error = load_by_hdr(tables, image);
    if (error || !usp_tables_hdr_is_sorted(&tables->hdr)) {
        tables->hdr = (struct dwarf_hdr){0};
        pages_free(&tables->hdr_copy);
        if (error && !usp_error_may_pass(error))
            error = load_without_hdr(&tables->eh_frame, image);
        if (!error)
            error = usp_frames_index(&tables->eh_frame);
    }
    if (!usp_error_may_pass(error))
        error = usp_frames_load_debug(&tables->debug_frame, image, origin);
    if (error)
        usp_tables_free(tables);
    return error;
}

enum unspool_end usp_tables_find(const struct tables *tables, uint64_t address,
                                 struct dwarf_fde *fde)
{
    enum unspool_end end =
        tables->hdr.count
            ? usp_dwarf_hdr_find(&tables->hdr, &tables->eh_frame.section, address, fde)
            : usp_frames_find(&tables->eh_frame, address, fde);
    return end == UNSPOOL_END_NO_INFO ? usp_frames_find(&tables->debug_frame, address, fde) : end;
}

size_t usp_tables_bytes(const struct tables *tables)
{
    return pages_bytes(&tables->hdr_copy) + pages_bytes(&tables->eh_frame.copy) +
           pages_bytes(&tables->eh_frame.index) + pages_bytes(&tables->debug_frame.copy) +
           pages_bytes(&tables->debug_frame.index);
}

void usp_tables_free(struct tables *tables)
{
    pages_free(&tables->hdr_copy);
    usp_frames_free(&tables->eh_frame);
    usp_frames_free(&tables->debug_frame);
    *tables = (struct tables){0};
}
