/* The names of an ELF image's code, indexed in our own pages. All addresses are ELF addresses.
 * Safe anywhere; once loaded they never change, so any number of threads may search them. */
#pragma once
#include "common/pages.h"
#include "common/sort.h"

struct symbol_index {
    struct pages entries; /* the symbols and then the PLT stubs, each sorted by address */
    struct pages strings;
    size_t symbol_count;
    int lack; /* -UNSPOOL_ENOLZMA if MiniDebugInfo had to be skipped */
};

struct symbol {
    const char *name; /* points into the index */
    uint64_t start, size;
};

/* The innermost symbol that covers `address`, under its most public name. */
bool usp_symbols_find(const struct symbol_index *index, uint64_t address, struct symbol *symbol);

/* The memory that the index holds. */
size_t usp_symbols_bytes(const struct symbol_index *index);

/* Leaves it zeroed, and accepts a zeroed one. */
void usp_symbols_free(struct symbol_index *index);

/* ---- For those who fill an index. An entry is a pair: the address, and a struct entry. ---- */

enum { ENTRY_SIZE_MAX = (1 << 27) - 1 };

struct entry {
    uint32_t name; /* an offset in the strings */
    uint32_t size : 27;
    uint32_t reach : 3;
    uint32_t is_unsized : 1; /* until the index is built, `size` is only an upper bound */
    uint32_t is_nested : 1;  /* an earlier entry reaches past this one's start */
};

_Static_assert(sizeof(struct entry) == sizeof(uint64_t), "an entry is a pair's value");

static inline struct entry entry_of(const struct pair *pair)
{
    struct entry entry;
    memcpy(&entry, &pair->value, sizeof entry);
    return entry;
}

static inline struct pair entry_pair(uint64_t address, struct entry entry)
{
    struct pair pair = {.key = address};
    memcpy(&pair.value, &entry, sizeof entry);
    return pair;
}
