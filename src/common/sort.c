#include "common/sort.h"

#include <stdbool.h>

enum { FEW = 16 };

static void swap(struct pair *a, struct pair *b)
{
    struct pair kept = *a;
    *a = *b;
    *b = kept;
}

static void insertion_sort(struct pair *pairs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pair moved = pairs[i];
        size_t at = i;
        for (; at && pairs[at - 1].key > moved.key; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moved;
    }
}

/* Moves the keys in which `bit` is clear to the front, without a branch to mispredict. */
static size_t partition(struct pair *pairs, size_t count, uint64_t bit)
{
    size_t clear = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_clear = !(pairs[i].key & bit);
        swap(&pairs[i], &pairs[clear]);
        clear += is_clear;
    }
    return clear;
}

/* A binary radix sort: no input makes it quadratic. The larger half waits while the smaller is
 * sorted, so at most log2(count) halves wait, and 32 places serve any table that fits in memory. */
void usp_sort_pairs(struct pair *pairs, size_t count)
{
    struct part {
        struct pair *pairs;
        size_t count;
    } waiting[32], part = {pairs, count};

    for (size_t depth = 0;;) {
        uint64_t differing = 0;
        if (part.count <= FEW)
            insertion_sort(part.pairs, part.count);
        else
            for (size_t i = 1; i < part.count; i++)
                differing |= part.pairs[i].key ^ part.pairs[0].key;

        if (differing) {
            uint64_t top_bit = 1ULL << (63 - __builtin_clzll(differing));
            struct part low = {part.pairs, partition(part.pairs, part.count, top_bit)};
            struct part high = {part.pairs + low.count, part.count - low.count};
            waiting[depth++] = low.count < high.count ? high : low;
            part = low.count < high.count ? low : high;
        } else if (depth) {
            part = waiting[--depth];
        } else {
            return;
        }
    }
}
