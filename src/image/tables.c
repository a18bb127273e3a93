#include "image/tables.h"

#include <errno.h>

#include "image/decompressors.h"
#include "image/eh_search.h"
#include "image/unpack.h"

int usp_frames_sort(struct frames *frames)
{
    struct dwarf_index *index = &frames->index;
    size_t count = index->hdr.count ? 0 : usp_dwarf_index_build(index, NULL, 0);
    int error = usp_pages_new(&frames->pairs, count * sizeof(struct pair));
    if (!error && count) {
        index->pairs = frames->pairs.data;
        index->pair_count = MIN(usp_dwarf_index_build(index, frames->pairs.data, count), count);
    }
    return error;
}

void usp_frames_free(struct frames *frames)
{
    pages_free(&frames->section);
    pages_free(&frames->hdr);
    pages_free(&frames->pairs);
    *frames = (struct frames){0};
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
    int error = usp_debugfile_open(&debug, image, origin, SECTION_DEBUG_FRAME, NULL);
    if (error)
        return error;
    error = copy_debug_frame(copy, &debug.elf);
    return usp_image_file_close(&debug) ? error : -EAGAIN;
}

int usp_frames_load_debug(struct frames *frames, const struct elf_file *image,
                          const struct origin *origin)
{
    *frames = (struct frames){0};
    int error = copy_debug_frame(&frames->section, image);
    if (error == -ENOENT)
        error = copy_separate_debug_frame(&frames->section, image, origin);
    if (!error) {
        frames->index = dwarf_index_of(pages_span(&frames->section, 0));
        frames->index.section.is_debug_frame = true;
        error = usp_frames_sort(frames);
    }
    if (error)
        usp_frames_free(frames);
    frames->lack = usp_error_is_lack(error) ? error : 0;
    return error_if_passing(error);
}

static int copy_eh_frame(struct frames *frames, const struct elf_file *image,
                         struct elf_extent extent)
{
    int error = usp_image_copy(&frames->section, image, extent);
    frames->index = dwarf_index_of(pages_span(&frames->section, extent.address));
    return error;
}

/* The header does not say where .eh_frame ends, and the rest of its segment may be far larger.
 * The last FDE in the table does. */
static struct elf_extent measure_eh_frame(const struct elf_file *image, const struct dwarf_hdr *hdr)
{
    struct elf_extent extent = usp_elf_extent_from(image, hdr->eh_frame);
    if (!hdr->count || hdr->encoding != DWARF_HDR_USUAL)
        return extent;

    struct elf_extent rest = extent_skip(extent, usp_dwarf_hdr_last_fde(hdr) - extent.address);
    uint32_t length;
    if (usp_elf_take(image, &rest, &length, sizeof length, 1))
        extent.size -= extent_skip(rest, length).size;
    return extent;
}

static int load_by_hdr(struct frames *frames, const struct elf_file *image)
{
    struct elf_extent extent = usp_elf_segment(image, PT_GNU_EH_FRAME);
    int error = usp_image_copy(&frames->hdr, image, extent);
    if (error)
        return error;
    struct dwarf_hdr hdr;
    if (!usp_dwarf_hdr_parse(pages_span(&frames->hdr, extent.address), &hdr))
        return -ENOENT;
    extent = measure_eh_frame(image, &hdr);
    error = extent.size ? copy_eh_frame(frames, image, extent) : -ENOENT;
    frames->index.hdr = hdr;
    return error;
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
    if (!error)
        error = copy_eh_frame(frames, image, extent);
    /* Only JITs count from the text, which is their first section of code. */
    struct dwarf_bases *bases = &frames->index.section.bases;
    for (uint32_t i = 1; !bases->text && usp_elf_shdr(image, i, &shdr); i++)
        bases->text = shdr.sh_flags & SHF_EXECINSTR ? shdr.sh_addr : 0;
    return error;
}

int usp_frames_load_eh(struct frames *frames, const struct elf_file *image)
{
    *frames = (struct frames){0};
    int error = load_by_hdr(frames, image);
    if (error) {
        usp_frames_free(frames);
        if (!usp_error_may_pass(error))
            error = load_without_hdr(frames, image);
    }
    if (!error)
        error = usp_frames_sort(frames);
    if (error)
        usp_frames_free(frames);
    return error_if_passing(error);
}

size_t usp_frames_bytes(const struct frames *frames)
{
    return pages_bytes(&frames->section) + pages_bytes(&frames->hdr) + pages_bytes(&frames->pairs);
}

/* ---- One FDE, without a copy of the rest ---- */

struct part {
    const struct elf_file *image;
    struct elf_extent extent;
};

static size_t read_part(void *arg, uint64_t address, void *buffer, size_t size)
{
    const struct part *part = arg;
    struct elf_extent rest = extent_skip(part->extent, address - part->extent.address);
    return usp_elf_take(part->image, &rest, buffer, 1, size);
}

/* Empty unless the whole record fits. */
static struct span fetch_record(struct part *eh_frame, uint64_t address, uint8_t *room, size_t size,
                                struct dwarf_record *record)
{
    struct span bytes = {room, read_part(eh_frame, address, room, DWARF_HEAD_MAX), address};
    bool fits = usp_dwarf_record(&(struct dwarf_section){0}, bytes, record) && record->size <= size;
    bytes.size = fits ? read_part(eh_frame, address, room, record->size) : 0;
    return bytes;
}

bool usp_frames_fetch(const struct elf_file *image, uint64_t address, struct frame_records *records,
                      struct dwarf_fde *fde)
{
    struct part index = {image, usp_elf_segment(image, PT_GNU_EH_FRAME)};
    struct dwarf_hdr hdr;
    if (usp_dwarf_hdr_open(&hdr, read_part, &index, index.extent.address, index.extent.size) ||
        !hdr.count)
        return false;
    struct part eh_frame = {image, usp_elf_extent_from(image, hdr.eh_frame)};
    size_t number;
    struct pair entry;
    if (!usp_dwarf_hdr_search(&hdr, address, &number, &entry))
        return false;

    struct dwarf_record record;
    struct span fde_bytes =
        fetch_record(&eh_frame, entry.value, records->fde, sizeof records->fde, &record);
    if (!fde_bytes.size || record.kind != DWARF_FDE)
        return false;
    struct span cie_bytes =
        fetch_record(&eh_frame, record.cie_address, records->cie, sizeof records->cie, &record);
    return usp_dwarf_fde_parse(&(struct dwarf_section){0}, fde_bytes, cie_bytes, fde);
}
