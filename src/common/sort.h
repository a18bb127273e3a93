/* Sorting without malloc, recursion or much stack, for indexes built inside a trace. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct pair {
    uint64_t key;
    uint64_t value;
};

/* Orders by key; equal keys end up in any order. */
void usp_sort_pairs(struct pair *pairs, size_t count);

/* In sorted pairs, the last one whose key is at most `key`, or null. */
static inline const struct pair *pairs_floor(const struct pair *pairs, size_t count, uint64_t key)
{
    if (!count || pairs->key > key)
        return NULL;
    while (count > 1) {
        size_t half = count / 2;
        pairs += pairs[half].key <= key ? half : 0;
        count -= half;
    }
    return pairs;
}
