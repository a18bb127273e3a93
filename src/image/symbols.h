/* The names of an ELF image's code, indexed in our own pages. All addresses are ELF addresses.
 * Safe anywhere; once loaded they never change, so any number of threads may search them. */
#pragma once
#include "image/debugfile.h"
#include "image/pages.h"

struct names {
    struct pages entries; /* the symbols and then the PLT stubs, each sorted by address */
    struct pages strings;
    size_t symbol_count;
};

struct symbol {
    const char *name; /* points into the index */
    uint64_t start, size;
};

/* Indexes .symtab (of the image, its debug file or its MiniDebugInfo), .dynsym and the PLT. An
 * image without symbols gives an empty index. Returns 0, or an error for which usp_source_may_retry
 * holds, with nothing to free. */
int usp_names_load(struct names *names, const struct elf_file *image, const struct origin *origin);

/* The innermost symbol that covers `address`, under its most public name. */
bool usp_names_find(const struct names *names, uint64_t address, struct symbol *symbol);

/* The memory that the index holds. */
size_t usp_names_bytes(const struct names *names);

/* Leaves it zeroed, and accepts a zeroed one. */
void usp_names_free(struct names *names);
