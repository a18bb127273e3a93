/* An ELF image behind a read function: its header and segments. Nothing here allocates, and every
 * position that the image states is checked before it is read. */
#pragma once
#include <elf.h>
#include <unspool.h>

#include "common/reader.h"

/* What glibc 2.17's <elf.h> lacks. */
#ifndef NT_FILE
#define NT_FILE 0x46494c45
#endif
#ifndef SHF_COMPRESSED
#define SHF_COMPRESSED (1 << 11)
#define ELFCOMPRESS_ZLIB 1
typedef struct {
    Elf64_Word ch_type, ch_reserved;
    Elf64_Xword ch_size, ch_addralign;
} Elf64_Chdr;
#endif

/* Positions are file offsets, or for a loaded image addresses in its process. A loaded image has
 * segments alone, no sections. */
struct elf_file {
    unspool_read_fn *read; /* null: `arg` is the image's bytes */
    void *arg;
    uint64_t size; /* the first position that cannot be read */
    uint64_t bias; /* of a loaded image: run-time address minus ELF address */
    uint64_t phdr_position, shdr_position;
    uint32_t phdr_count, shdr_count, shdr_names;
    uint16_t type;    /* ET_EXEC, ET_DYN, ET_CORE... */
    uint16_t machine; /* any is accepted here; an address space checks it */
    bool is_loaded;
};

/* Where some bytes of an image are, and their ELF address. */
struct elf_extent {
    uint64_t position, size, address;
};

static inline struct elf_extent extent_skip(struct elf_extent extent, uint64_t size)
{
    size = MIN(size, extent.size);
    return (struct elf_extent){extent.position + size, extent.size - size, extent.address + size};
}

/* These return 0, -UNSPOOL_ENOTELF, or -UNSPOOL_EFOREIGN unless it is 64-bit and little-endian. */
int usp_elf_open(struct elf_file *file, unspool_read_fn *read, void *arg, uint64_t size);
int usp_elf_open_bytes(struct elf_file *file, const void *bytes, size_t size);
/* `header_address` is where the process has the file's first byte. */
int usp_elf_open_loaded(struct elf_file *file, unspool_read_fn *read, void *arg,
                        uint64_t header_address);

/* All of the bytes, or false. */
bool usp_elf_read(const struct elf_file *file, uint64_t position, void *buffer, size_t size);

/* Takes up to `max` items off the front of `rest`, and returns how many. */
size_t usp_elf_take(const struct elf_file *file, struct elf_extent *rest, void *items,
                    size_t item_size, size_t max);

/* Copies the string at `offset` in `strings`, cut to fit and terminated; `size` may be 0. Returns
 * its whole length, or 0 if it is malformed. */
size_t usp_elf_string(const struct elf_file *file, struct elf_extent strings, uint64_t offset,
                      char *buffer, size_t size);

/* False past the last. */
bool usp_elf_phdr(const struct elf_file *file, uint32_t index, Elf64_Phdr *phdr);

/* The contents of a segment, as far as the image has them. */
struct elf_extent usp_elf_phdr_extent(const struct elf_file *file, const Elf64_Phdr *phdr);

/* The contents of the first segment of that type; empty if there is none. */
struct elf_extent usp_elf_segment(const struct elf_file *file, uint32_t type);

/* From an ELF address to the end of its PT_LOAD segment's contents; empty if it lies in none. */
struct elf_extent usp_elf_extent_from(const struct elf_file *file, uint64_t address);
