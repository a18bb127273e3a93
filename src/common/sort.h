/* Sorting and searching without malloc, recursion or much stack, so that a trace may do both. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct pair {
    uint64_t key;
    uint64_t value;
};

/* Orders by key; equal keys end up in any order. */
void usp_sort_pairs(struct pair *pairs, size_t count);

/* The last item whose key is at most `key`, or null. The items begin with their uint64_t keys, and
 * are in order. */
static inline const void *sorted_floor(const void *items, size_t count, size_t item_size,
                                       uint64_t key)
{
    const char *item = items;
    if (!count || *(const uint64_t *)item > key)
        return NULL;
    while (count > 1) {
        size_t half = count / 2;
        const char *middle = item + half * item_size;
        /* Without a branch, the processor would not fetch either half's middle by itself. */
        __builtin_prefetch(item + half / 2 * item_size);
        __builtin_prefetch(middle + half / 2 * item_size);
        item = *(const uint64_t *)middle <= key ? middle : item;
        count -= half;
    }
    return item;
}

static inline const struct pair *pairs_floor(const struct pair *pairs, size_t count, uint64_t key)
{
    return sorted_floor(pairs, count, sizeof *pairs, key);
}

/* For qsort, to prepare such items for sorted_floor. */
static inline int by_first_word(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}
