/* The names of an ELF image's code, indexed in our own pages. All addresses are ELF addresses.
 * Safe anywhere; once loaded they never change, so any number of threads may search them. */
#pragma once
#include "common/pages.h"
#include "image/debugfile.h"

struct symbol_index {
    struct pages entries; /* the symbols and then the PLT stubs, each sorted by address */
    struct pages strings;
    size_t symbol_count;
};

struct symbol {
    const char *name; /* points into the index */
    uint64_t start, size;
};

/* Indexes .symtab (of the image, its debug file or its MiniDebugInfo), .dynsym and the PLT. An
 * image without symbols gives an empty index. Returns 0, or an error for which usp_error_may_pass
 * holds, with nothing to free. */
int usp_symbols_load(struct symbol_index *index, const struct elf_file *image,
                     const struct origin *origin);

/* The innermost symbol that covers `address`, under its most public name. */
bool usp_symbols_find(const struct symbol_index *index, uint64_t address, struct symbol *symbol);

/* The memory that the index holds. */
size_t usp_symbols_bytes(const struct symbol_index *index);

/* Leaves it zeroed, and accepts a zeroed one. */
void usp_symbols_free(struct symbol_index *index);
