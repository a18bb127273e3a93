#include "elf/layout.h"

#include "common/sys.h"

bool usp_elf_layout(const struct elf_file *file, struct elf_layout *layout)
{
    Elf64_Phdr phdr;
    layout->count = 0;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++) {
        if (phdr.p_type != PT_LOAD)
            continue;
        uint32_t place = layout->count;
        if (place < LAYOUT_SEGMENTS) {
            layout->count++;
        } else if (phdr.p_flags & PF_X) {
            /* It takes the place of data, but never of the segment that has the header. */
            do
                place--;
            while (place && layout->segments[place].flags & PF_X);
            if (!place)
                break;
        } else {
            continue;
        }
        layout->segments[place] = (struct elf_load){phdr.p_offset, phdr.p_vaddr, phdr.p_filesz,
                                                    phdr.p_memsz, phdr.p_flags};
    }
    return layout->count;
}

bool usp_elf_layout_address(const struct elf_layout *layout, uint64_t offset, uint64_t *address)
{
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        if (offset - load->offset < load->file_size) {
            *address = load->address + (offset - load->offset);
            return true;
        }
    }
    return false;
}

/* How well a mapping fits a segment; 0 if they share no byte. */
static int fit(const struct elf_load *load, uint64_t size, uint64_t offset)
{
    /* A debug file keeps the place of the code, but none of its bytes. */
    if (load->flags & PF_X && load->file_size < size && load->offset == offset &&
        load->memory_size == size)
        return 11;
    if (!load->file_size ||
        (offset - load->offset >= load->file_size && load->offset - offset >= size))
        return 0;
    /* The mapping's kernel may have had larger pages, in which both its ends would then agree. */
    uint64_t end = load->offset + load->file_size;
    int likeness = 2 * (page_down(load->offset) == offset);
    likeness += 2 * (page_up(end) == page_up(offset + size));
    for (uint64_t page = 4 * PAGE_BYTES; page <= PAGE_BYTES_MAX; page *= 4)
        if ((load->offset & -page) == offset && round_up(end, page) == offset + size)
            likeness = MAX(likeness, 3);
    return 1 + likeness + (load->flags & PF_X ? 5 : 0);
}

bool usp_elf_layout_bias(const struct elf_layout *layout, uint64_t start, uint64_t size,
                         uint64_t offset, uint64_t *bias)
{
    int best = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct elf_load *load = &layout->segments[i];
        int score = fit(load, size, offset);
        if (score > best) {
            best = score;
            *bias = (start - offset) - (load->address - load->offset);
        }
    }
    return best;
}
