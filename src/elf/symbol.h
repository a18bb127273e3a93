/* Symbol tables: which symbols name code, and which alias is the public one. */
#pragma once
#include "elf/file.h"

struct elf_symbols {
    struct elf_extent table, strings;
    bool is_dynamic;
};

/* False if the file has no .symtab. */
bool usp_elf_symtab(const struct elf_file *file, struct elf_symbols *symbols);

/* How widely a symbol is known; more is better. */
enum elf_reach { REACH_LOCAL, REACH_WEAK, REACH_GLOBAL, REACH_EXPORTED_WEAK, REACH_EXPORTED };

static inline enum elf_reach symbol_reach(const Elf64_Sym *symbol, bool is_dynamic)
{
    if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
        return REACH_LOCAL;
    if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
        return is_dynamic ? REACH_EXPORTED_WEAK : REACH_WEAK;
    return is_dynamic ? REACH_EXPORTED : REACH_GLOBAL;
}

/* The most bytes of code that a symbol can cover: its size, or without one the rest of its section.
 * 0 if it does not name code. */
uint64_t usp_elf_symbol_room(const struct elf_file *file, const Elf64_Sym *symbol);

/* Whether a user would rather see the first of two names for the same code. */
bool usp_elf_alias_is_better(const char *name, enum elf_reach reach, const char *other,
                             enum elf_reach other_reach);

/* The ELF address of the variable that has this name, and this size unless that is 0; or 0. */
uint64_t usp_elf_variable(const struct elf_file *file, const struct elf_symbols *symbols,
                          const char *name, uint64_t size);
