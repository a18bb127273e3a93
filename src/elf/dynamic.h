/* What the dynamic section leads to. It needs no section headers. */
#pragma once
#include "elf/symbol.h"

/* Whatever an image lacks is empty. */
struct elf_dynamic {
    struct elf_symbols symbols;
    struct elf_extent all_symbols;     /* to the end of their segment, for relocations to index */
    struct elf_extent plt_relocations; /* DT_JMPREL */
    struct elf_extent relocations;     /* DT_RELA, less the leading relative ones */
    uint64_t debug;                    /* DT_DEBUG: in a loaded program, the loader's r_debug */
};

void usp_elf_dynamic(const struct elf_file *file, struct elf_dynamic *dynamic);
