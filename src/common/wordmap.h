/* A map from words to words: an open-addressed table that any thread or signal handler may read,
 * fill, grow and clear at any time. Nobody waits, and every change is one atomic operation, so a
 * fork or a siglongjmp may come at any instruction. A zeroed struct wordmap is an empty map.
 *
 * A slot's key word carries a tag: the low bits of the generation in which the value was found out.
 * Clearing moves the generation on, and slots with any other tag count as free. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/compiler.h"

struct wordmap_slot {
    _Alignas(16) _Atomic uint64_t key; /* with its tag; 0 if it was never used */
    _Atomic uint64_t value;
};

struct wordmap {
    /* The slots' address, plus log2 of their number in the low bits: one load gives both. */
    _Atomic uintptr_t table;
    /* How often the map was cleared. A slot passes to another key only after this has changed. */
    _Atomic uint64_t generation;
    _Atomic uint32_t used;
    _Atomic uint32_t growths;
    _Atomic uint64_t misses;        /* counted by whoever fills the map */
    _Atomic size_t bytes;           /* mapped for this map */
    _Atomic uintptr_t outgrown[16]; /* still mapped, since a walk may be reading them */
};

enum {
    WORDMAP_MIN_BITS = 8,
    WORDMAP_MAX_BITS = 22, /* when a table of this size fills, it is cleared */
    WORDMAP_BITS_MASK = 63,
    WORDMAP_PROBES_MAX = 64,
    WORDMAP_KEY_BITS = 54, /* a key has no more, and is not 0 */
};

/* A table, as one load of `table` gave it, and the tag of the records that count in it. */
struct wordmap_view {
    uintptr_t slots;
    uint64_t mask; /* of a slot's byte offset */
    uint64_t tag;
};

static inline struct wordmap_view wordmap_view_of(uintptr_t table, uint64_t generation)
{
    return (struct wordmap_view){table & ~(uintptr_t)WORDMAP_BITS_MASK,
                                 ((1ULL << (table & WORDMAP_BITS_MASK)) - 1) *
                                     sizeof(struct wordmap_slot),
                                 generation << WORDMAP_KEY_BITS};
}

/* Acquire: pairs with the addition in usp_wordmap_clear, so that what was changed before a clearing
 * is seen by whoever works in the new generation. */
static inline uint64_t wordmap_generation(struct wordmap *map)
{
    return atomic_load_explicit(&map->generation, memory_order_acquire);
}

/* Acquire: pairs with the exchange that publishes a table. `slots` is 0 if there is none yet. */
static inline struct wordmap_view wordmap_view(struct wordmap *map, uint64_t generation)
{
    return wordmap_view_of(atomic_load_explicit(&map->table, memory_order_acquire), generation);
}

static inline bool wordmap_is_free(uint64_t found, uint64_t tag)
{
    return !found || (found ^ tag) >> WORDMAP_KEY_BITS;
}

/* The first probe is on a trace's critical path, so its hash takes two cycles. Code that is dense
 * or regular can crowd it; the later probes therefore jump by a distance that is well mixed. */
static ALWAYS_INLINE struct wordmap_slot *wordmap_slot(struct wordmap_view view, uint64_t key,
                                                       unsigned tried)
{
    uint64_t jump = (key * 0x9e3779b97f4a7c15 >> 36 | 1) * sizeof(struct wordmap_slot);
    return (struct wordmap_slot *)(view.slots +
                                   (((key * 4 ^ key >> 9) + tried * jump) & view.mask));
}

/* A look-up whose result holds only if the generation is still the view's afterwards. Acquire: the
 * value's load follows the key's, and the caller's second look at the generation follows both. */
static ALWAYS_INLINE bool wordmap_probe(struct wordmap_view view, uint64_t key, uint64_t *value,
                                        const unsigned probes)
{
    struct wordmap_slot *slot = wordmap_slot(view, key, 0);
    uint64_t found;
    for (unsigned tried = 1; unlikely(
             (found = atomic_load_explicit(&slot->key, memory_order_acquire)) != (key | view.tag));
         tried++) {
        if (tried == probes || wordmap_is_free(found, view.tag))
            return false;
        /* Or the compiler would work out the jump before the first probe, for every frame. */
        slot = wordmap_slot(view, hide(key), tried);
    }
    *value = atomic_load_explicit(&slot->value, memory_order_acquire);
    return true;
}

static ALWAYS_INLINE bool wordmap_find_within(struct wordmap *map, uint64_t key, uint64_t *value,
                                              const unsigned probes)
{
    uint64_t generation = wordmap_generation(map);
    struct wordmap_view view = wordmap_view(map, generation);
    return (probes == 1 || view.slots) && wordmap_probe(view, key, value, probes) &&
           generation == wordmap_generation(map);
}

/* As usp_wordmap_find, in a map that has a table; but it may miss a key that has met another. */
static ALWAYS_INLINE bool wordmap_find_at_once(struct wordmap *map, uint64_t key, uint64_t *value)
{
    return wordmap_find_within(map, key, value, 1);
}

static ALWAYS_INLINE void wordmap_prefetch(struct wordmap *map, uint64_t key)
{
    __builtin_prefetch(wordmap_slot(wordmap_view(map, 0), key, 0));
}

bool usp_wordmap_find(struct wordmap *map, uint64_t key, uint64_t *value);

/* Adds or replaces. `generation` is the map's from before the value was found out, so a clearing
 * since then drops the record. So may a lack of memory. */
void usp_wordmap_put(struct wordmap *map, uint64_t generation, uint64_t key, uint64_t value);

/* Whether a put is far from making the map clear itself. */
static inline bool wordmap_has_room(struct wordmap *map)
{
    return atomic_load_explicit(&map->used, memory_order_relaxed) < 1U << (WORDMAP_MAX_BITS - 2);
}

/* Empties the map, keeps its memory, and returns the generation that has ended. */
uint64_t usp_wordmap_clear(struct wordmap *map);

/* Unmaps everything and leaves an empty map. Nobody else may be using it. */
void usp_wordmap_release(struct wordmap *map);

size_t usp_wordmap_capacity(struct wordmap *map);
