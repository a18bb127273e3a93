/* Compressed sections. Safe anywhere: zlib and liblzma take their memory from our pages. Both calls
 * return 0, -ENOMEM, -UNSPOOL_ENOTELF, or -ENOTSUP for a format that this build cannot read. */
#pragma once
#include "image/file.h"

/* A debug section's contents: as they are, or inflated from SHF_COMPRESSED or .zdebug form. */
int usp_unpack_section(struct pages *contents, const struct elf_file *file, const Elf64_Shdr *shdr);

/* The ELF file in .gnu_debugdata, which holds the symbols that .dynsym lacks; -ENOENT if none. */
int usp_unpack_debugdata(struct pages *contents, const struct elf_file *file);
