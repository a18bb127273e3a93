#include "common/wordmap.h"

#include <string.h>

#include "common/cold.h"
#include "common/signals.h"
#include "common/sys.h"

/* A table of up to 2^SPARSE_BITS slots is kept a quarter full at most, since each collision costs a
 * mispredicted branch. A larger one misses the processor's caches anyway, and may be half full. */
enum { SPARSE_BITS = 16, GROWTH_BITS = 2, TAGS = 1 << (64 - WORDMAP_KEY_BITS) };

static unsigned bits_of(uintptr_t table)
{
    return table & WORDMAP_BITS_MASK;
}

static size_t bytes_of(unsigned bits)
{
    return sizeof(struct wordmap_slot) << bits;
}

static uint32_t load_limit(unsigned bits)
{
    return 1U << (bits <= SPARSE_BITS ? bits - 2 : bits - 1);
}

SAMPLE_PATH bool usp_wordmap_find(struct wordmap *map, uint64_t key, uint64_t *value)
{
    return wordmap_find_within(map, key, value, WORDMAP_PROBES_MAX);
}

/* Tags come round again after TAGS generations. Stale records are wiped many times before that, so
 * it does no harm if a wipe is cut short. */
static NOINLINE void wipe_stale(struct wordmap *map)
{
    struct wordmap_view view = wordmap_view(map, 0);
    for (uint64_t at = 0; view.slots && at <= view.mask; at += sizeof(struct wordmap_slot)) {
        struct wordmap_slot *slot = (struct wordmap_slot *)(view.slots + at);
        uint64_t key = atomic_load_explicit(&slot->key, memory_order_acquire);
        /* The generation is read after each key, or a newer record would look stale. */
        if (key && wordmap_is_free(key, wordmap_generation(map) << WORDMAP_KEY_BITS))
            atomic_compare_exchange_strong(&slot->key, &key, 0);
    }
}

/* For a writer that has just stored records of `generation`. If it stalled for so long that their
 * tag may have come round again, they must not pass for new ones. */
static void guard_against_wrap(struct wordmap *map, uint64_t generation)
{
    if (unlikely(wordmap_generation(map) - generation >= TAGS / 2))
        usp_wordmap_clear(map);
}

enum outcome { ADDED, NOT_ADDED, NO_ROOM };

/* Two writers may both add one key; the first slot wins. */
static enum outcome store(struct wordmap *map, uintptr_t table, uint64_t generation, uint64_t key,
                          uint64_t value)
{
    struct wordmap_view view = wordmap_view_of(table, generation);
    for (unsigned tried = 0; tried < WORDMAP_PROBES_MAX; tried++) {
        struct wordmap_slot *slot = wordmap_slot(view, key, tried);
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_acquire);
        bool is_free = wordmap_is_free(found, view.tag);
        if (!is_free && found != (key | view.tag))
            continue;
        /* To a writer that a clearing has overtaken, the newer records would look free. */
        if (generation != wordmap_generation(map))
            return NOT_ADDED;
        /* Relaxed: it is only what the exchange expects. */
        uint64_t former = atomic_load_explicit(&slot->value, memory_order_relaxed);
        if (!swap_pair(slot, found, former, key | view.tag, value))
            continue;
        guard_against_wrap(map, generation);
        return is_free ? ADDED : NOT_ADDED;
    }
    return NO_ROOM;
}

/* Copies into a table that nobody else can see yet, and returns how many records it holds. A
 * clearing meanwhile makes the copies stale with their originals, as they keep their tags. */
static uint32_t copy_records(struct wordmap_view from, struct wordmap_view to)
{
    uint32_t count = 0;
    for (uint64_t at = 0; from.slots && at <= from.mask; at += sizeof(struct wordmap_slot)) {
        struct wordmap_slot *source = (struct wordmap_slot *)(from.slots + at);
        uint64_t key = atomic_load_explicit(&source->key, memory_order_acquire);
        uint64_t value = atomic_load_explicit(&source->value, memory_order_acquire);
        if (wordmap_is_free(key, from.tag))
            continue;
        for (unsigned tried = 0; tried < WORDMAP_PROBES_MAX; tried++) {
            struct wordmap_slot *slot = wordmap_slot(to, key ^ from.tag, tried);
            if (!atomic_load_explicit(&slot->key, memory_order_relaxed)) {
                atomic_store_explicit(&slot->value, value, memory_order_relaxed);
                atomic_store_explicit(&slot->key, key, memory_order_relaxed);
                count++;
                break;
            }
        }
    }
    return count;
}

/* Racing growers each build a table, and all but one unmap theirs: that wastes a little work, but
 * nobody waits and no flag can be left set by a fork. */
static NOINLINE void grow(struct wordmap *map, uintptr_t old)
{
    unsigned bits = old ? MIN(bits_of(old) + GROWTH_BITS, WORDMAP_MAX_BITS) : WORDMAP_MIN_BITS;
    usp_signals_hold();
    void *slots = sys_map_filled(bytes_of(bits));
    if (slots) {
        uintptr_t table = (uintptr_t)slots | bits;
        uint64_t generation = wordmap_generation(map);
        uint32_t count =
            copy_records(wordmap_view_of(old, generation), wordmap_view_of(table, generation));
        if (atomic_compare_exchange_strong(&map->table, &old, table)) {
            /* The count starts afresh: the old one also holds the records that were dropped. */
            atomic_store(&map->used, count);
            atomic_fetch_add(&map->bytes, bytes_of(bits));
            if (old)
                atomic_store(&map->outgrown[atomic_fetch_add(&map->growths, 1)], old);
            guard_against_wrap(map, generation);
        } else {
            sys_unmap(slots, bytes_of(bits));
        }
    }
    usp_signals_release();
}

/* Returns whether this writer should make room. Only the one that reaches the limit does, or many
 * threads would each build a table. In case it fails, or is lost in a fork, others try later. */
static MISS_PATH NOINLINE bool add(struct wordmap *map, uintptr_t table, uint64_t generation,
                                   uint64_t key, uint64_t value)
{
    enum outcome outcome = store(map, table, generation, key, value);
    if (outcome != ADDED)
        return outcome == NO_ROOM;
    uint32_t used = atomic_fetch_add(&map->used, 1) + 1, limit = load_limit(bits_of(table));
    return used >= limit && used % (limit / 8) == 0;
}

MISS_PATH void usp_wordmap_put(struct wordmap *map, uint64_t generation, uint64_t key,
                               uint64_t value)
{
    uintptr_t table = atomic_load(&map->table);
    if (likely(table && !add(map, table, generation, key, value)))
        return;
    if (bits_of(table) < WORDMAP_MAX_BITS)
        grow(map, table);
    else if (usp_wordmap_clear(map) == generation)
        generation++;
    table = atomic_load(&map->table);
    if (table)
        add(map, table, generation, key, value);
}

NOINLINE uint64_t usp_wordmap_clear(struct wordmap *map)
{
    enum { WIPE_INTERVAL = 16 };
    atomic_store(&map->used, 0);
    uint64_t ended = atomic_fetch_add(&map->generation, 1);
    if (ended % WIPE_INTERVAL == WIPE_INTERVAL - 1)
        wipe_stale(map);
    return ended;
}

static void unmap_table(uintptr_t table)
{
    if (table)
        sys_unmap((void *)wordmap_view_of(table, 0).slots, bytes_of(bits_of(table)));
}

void usp_wordmap_release(struct wordmap *map)
{
    unmap_table(map->table);
    for (size_t i = 0; i < COUNT_OF(map->outgrown); i++)
        unmap_table(map->outgrown[i]);
    memset((void *)map, 0, sizeof *map);
}

size_t usp_wordmap_capacity(struct wordmap *map)
{
    uintptr_t table = atomic_load(&map->table);
    return table ? (size_t)1 << bits_of(table) : 0;
}
