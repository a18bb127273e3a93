/* Whole sections that may be compressed. Safe anywhere. Both calls return 0, -ENOMEM,
 * -UNSPOOL_ENOTELF, -EIO, or an error for which usp_error_is_lack holds. */
#pragma once
#include "image/file.h"

int usp_unpack_section(struct pages *bytes, const struct elf_file *file, const Elf64_Shdr *shdr);

/* The ELF file in .gnu_debugdata, which holds the symbols that .dynsym lacks; -ENOENT if none. */
int usp_unpack_debugdata(struct pages *bytes, const struct elf_file *file);
