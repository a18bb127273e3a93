/* Turns ranges of addresses, which may nest or overlap, into a map that one search answers. */
#pragma once
#include "common/sort.h"
#include "common/vector.h"

#define NO_INTERVAL UINT64_MAX

/* Zeroed ones are empty. */
struct intervals {
    struct vector starts; /* struct pair: the start, and a place in `ends` */
    struct vector ends;   /* struct pair: the end, and the value */
    struct vector open;
};

/* False if there is no memory. */
static inline bool intervals_add(struct intervals *intervals, uint64_t start, uint64_t end,
                                 uint64_t value)
{
    struct pair first = {start, VECTOR_COUNT(intervals->ends, struct pair)}, last = {end, value};
    return vector_add(&intervals->ends, &last, sizeof last) &&
           vector_add(&intervals->starts, &first, sizeof first);
}

/* Moves them into `map` as sorted pairs: from each key on, the highest value that covers the
 * address, or NO_INTERVAL. False if there is no memory. */
bool usp_intervals_flatten(struct intervals *intervals, struct vector *map);

static inline uint64_t intervals_find(const struct pair *map, size_t count, uint64_t address)
{
    const struct pair *pair = pairs_floor(map, count, address);
    return pair ? pair->value : NO_INTERVAL;
}
