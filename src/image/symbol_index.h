/* What names.c and stubs.c share. An entry of the index is a pair: its key is the address, and its
 * value packs the rest. */
#pragma once
#include "common/sort.h"
#include "elf/dynamic.h"
#include "image/symbols.h"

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

/* Appends name@plt entries to an index whose symbols are complete, and whose strings start with
 * those of .dynsym. Returns 0 or -ENOMEM. */
int usp_plt_names_add(struct symbol_index *index, const struct elf_file *image,
                      const struct elf_dynamic *dynamic);
