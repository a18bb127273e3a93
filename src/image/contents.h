/* A debug section's contents, read or inflated a block at a time as they are wanted. Room for all
 * of them is reserved at the start, so they never move. Safe anywhere, for one user at a time. */
#pragma once
#include "image/file.h"

enum packing { PACKING_NONE, PACKING_ZLIB, PACKING_ZSTD };

/* A zeroed one is an empty section. */
struct contents {
    struct pages bytes;
    struct pages present; /* a byte for each block */
    unsigned block_shift;
    enum packing packing;
    struct elf_extent stored; /* less the header of a compressed section */
    struct pages inflater;
    uint64_t sound_size; /* less than the size, once damage has been met */
    size_t held;         /* the bytes of the blocks, and of zlib's saved states */
};

/* Reads only the header, of SHF_COMPRESSED or .zdebug form. Returns 0, -ENOMEM, -UNSPOOL_ENOTELF,
 * or an error for which usp_error_is_lack holds. After a failure the section is empty. */
int usp_contents_open(struct contents *contents, const struct elf_file *file,
                      const Elf64_Shdr *shdr);

/* Whether a range, which is not empty and lies inside the section, has been filled. */
static inline bool contents_have(const struct contents *contents, uint64_t offset, uint64_t size)
{
    const uint8_t *present = contents->present.data;
    uint64_t block = offset >> contents->block_shift;
    for (uint64_t last = (offset + size - 1) >> contents->block_shift; block <= last; block++)
        if (!present[block])
            return false;
    return true;
}

/* Fills such a range. Returns 0, -ENOMEM, -EIO if the file cannot be read, or -UNSPOOL_ENOTELF. */
int usp_contents_fill(struct contents *contents, const struct elf_file *file, uint64_t offset,
                      uint64_t size);

/* Gives back what has been filled, but keeps what makes it quick to fill any part again. */
void usp_contents_shed(struct contents *contents);

/* The memory in use. */
size_t usp_contents_bytes(const struct contents *contents);

void usp_contents_free(struct contents *contents);
