#include "image/symbol_index.h"

static bool find(const struct symbol_index *index, size_t first, size_t count, uint64_t address,
                 struct symbol *symbol)
{
    if (!count)
        return false;
    const struct pair *pair =
        pairs_floor((const struct pair *)index->entries.data + first, count, address);
    for (; pair; pair = entry_of(pair).is_nested ? pair - 1 : NULL) {
        struct entry entry = entry_of(pair);
        if (address - pair->key < entry.size) {
            const char *name = (const char *)index->strings.data + entry.name;
            *symbol = (struct symbol){name, pair->key, entry.size};
            return name[0];
        }
    }
    return false;
}

bool usp_symbols_find(const struct symbol_index *index, uint64_t address, struct symbol *symbol)
{
    /* Stubs come first, as mold gives them symbols of its own, spelled name$plt. */
    size_t stub_count = index->entries.size / sizeof(struct pair) - index->symbol_count;
    return find(index, index->symbol_count, stub_count, address, symbol) ||
           find(index, 0, index->symbol_count, address, symbol);
}

size_t usp_symbols_bytes(const struct symbol_index *index)
{
    return pages_bytes(&index->entries) + pages_bytes(&index->strings);
}

void usp_symbols_free(struct symbol_index *index)
{
    pages_free(&index->entries);
    pages_free(&index->strings);
    index->symbol_count = 0;
}
