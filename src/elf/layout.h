/* From file offsets to ELF addresses, without the file. */
#pragma once
#include "elf/file.h"

/* Linkers make up to six loadable segments. Past this many, only executable ones are kept. */
enum { LAYOUT_SEGMENTS = 16 };

struct elf_layout {
    struct elf_load {
        uint64_t offset, address, file_size, memory_size;
        uint32_t flags; /* PF_R, PF_W, PF_X */
    } segments[LAYOUT_SEGMENTS];
    uint32_t count;
};

/* False if the image has no loadable segment. */
bool usp_elf_layout(const struct elf_file *file, struct elf_layout *layout);

/* The ELF address of the byte at a file offset; false if no segment loads it. */
bool usp_elf_layout_address(const struct elf_layout *layout, uint64_t offset, uint64_t *address);

/* The bias (run-time address minus ELF address) of a mapping of `size` bytes from `offset` at
 * `start`; false if it shows no segment. lld and mold let segments share a page of the file, so
 * the offset alone does not tell which one is meant: this takes the mapping for code if it can. */
bool usp_elf_layout_bias(const struct elf_layout *layout, uint64_t start, uint64_t size,
                         uint64_t offset, uint64_t *bias);
