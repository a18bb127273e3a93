/* A slot goes from free, through claimed, to keyed; only a clearing frees it again. Its value is
 * one word, so replacing it needs no protocol. */
#include "common/wordmap.h"

#include <string.h>

#include "common/sys.h"

/* Callers may not use this key. */
#define KEY_CLAIMED UINT64_MAX

/* A table of up to 2^SPARSE_BITS slots is kept a quarter full at most, since each collision costs a
 * mispredicted branch. A larger one misses the processor's caches anyway, and may be half full. */
enum { SPARSE_BITS = 16, GROWTH_BITS = 2 };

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

MISS_PATH bool usp_wordmap_find(struct wordmap *map, uint64_t key, uint64_t *value)
{
    uint64_t generation = wordmap_generation(map);
    struct wordmap_view view = wordmap_view(map);
    return view.slots && wordmap_probe(view, key, value) && generation == wordmap_generation(map);
}

enum outcome { ADDED, NOT_ADDED, NO_ROOM };

/* Two writers may both add one key; the first slot wins.
 *
 * A reader that saw a slot's old key must not be given the new key's value unnoticed. The slot was
 * freed by a clearing, and is filled only once no clearing is seen to run: by then the generation
 * has changed. */
static enum outcome store(struct wordmap *map, struct wordmap_view view, uint64_t key,
                          uint64_t value)
{
    for (unsigned tried = 0; tried < WORDMAP_PROBES_MAX; tried++) {
        struct wordmap_slot *slot = wordmap_slot(view, key, tried);
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if ((found && found != key) ||
            !atomic_compare_exchange_strong(&slot->key, &found, KEY_CLAIMED))
            continue;
        bool is_open = !atomic_load(&map->clearer);
        if (is_open)
            atomic_store_explicit(&slot->value, value, memory_order_release);
        atomic_store_explicit(&slot->key, is_open ? key : found, memory_order_release);
        return is_open && !found ? ADDED : NOT_ADDED;
    }
    return NO_ROOM;
}

/* Copies into a table that nobody else can see yet, and returns how many records it holds. */
static uint32_t copy_records(struct wordmap_view from, struct wordmap_view to)
{
    uint32_t count = 0;
    for (uint64_t at = 0; from.slots && at <= from.mask; at += sizeof(struct wordmap_slot)) {
        struct wordmap_slot *source = (struct wordmap_slot *)(from.slots + at);
        uint64_t key = atomic_load_explicit(&source->key, memory_order_acquire);
        uint64_t value = atomic_load_explicit(&source->value, memory_order_acquire);
        if (!key || key == KEY_CLAIMED)
            continue;
        for (unsigned tried = 0; tried < WORDMAP_PROBES_MAX; tried++) {
            struct wordmap_slot *slot = wordmap_slot(to, key, tried);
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
    void *slots = sys_map_filled(bytes_of(bits));
    if (!slots)
        return;
    uintptr_t table = (uintptr_t)slots | bits;
    uint64_t generation = wordmap_generation(map);
    uint32_t count = copy_records(wordmap_view_of(old), wordmap_view_of(table));
    if (atomic_load(&map->clearer) || generation != wordmap_generation(map) ||
        !atomic_compare_exchange_strong(&map->table, &old, table)) {
        sys_unmap(slots, bytes_of(bits));
        return;
    }
    /* The count starts afresh: the old one also holds the records that were dropped. */
    atomic_store(&map->used, count);
    atomic_fetch_add(&map->bytes, bytes_of(bits));
    if (old)
        atomic_store(&map->outgrown[atomic_fetch_add(&map->growths, 1)], old);
    /* A clearing that slipped in just before the exchange has emptied the old table only. */
    if (atomic_load(&map->clearer) || generation != wordmap_generation(map))
        usp_wordmap_clear(map);
}

/* Returns whether this writer should make room. Only the one that reaches the limit does, or many
 * threads would each build a table. In case it fails, or is lost in a fork, others try later. */
static MISS_PATH NOINLINE bool add(struct wordmap *map, uintptr_t table, uint64_t key,
                                   uint64_t value)
{
    enum outcome outcome = store(map, wordmap_view_of(table), key, value);
    if (outcome != ADDED)
        return outcome == NO_ROOM;
    uint32_t used = atomic_fetch_add(&map->used, 1) + 1, limit = load_limit(bits_of(table));
    return used >= limit && used % (limit / 8) == 0;
}

MISS_PATH void usp_wordmap_put(struct wordmap *map, uint64_t key, uint64_t value)
{
    int32_t clearer = atomic_load(&map->clearer);
    if (unlikely(clearer) && clearer != sys_getpid()) /* a fork left the clearing unfinished */
        usp_wordmap_clear(map);
    uintptr_t table = atomic_load(&map->table);
    if (likely(table && !add(map, table, key, value)))
        return;
    if (bits_of(table) == WORDMAP_MAX_BITS)
        usp_wordmap_clear(map);
    else
        grow(map, table);
    table = atomic_load(&map->table);
    if (table)
        add(map, table, key, value);
}

NOINLINE void usp_wordmap_clear(struct wordmap *map)
{
    /* A caller that finds another at work frees the slots too, so that they are free when it
     * returns; but only the first may let writers back in. */
    int32_t self = sys_getpid();
    bool is_first = atomic_exchange(&map->clearer, self) != self;
    struct wordmap_view view = wordmap_view(map);
    for (uint64_t at = 0; view.slots && at <= view.mask; at += sizeof(struct wordmap_slot)) {
        struct wordmap_slot *slot = (struct wordmap_slot *)(view.slots + at);
        uint64_t key = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if (!key || key == KEY_CLAIMED)
            continue;
        if (is_first) {
            atomic_compare_exchange_strong(&slot->key, &key, 0);
        } else if (atomic_compare_exchange_strong(&slot->key, &key, KEY_CLAIMED)) {
            /* Writers may be back at any moment, so each slot needs a generation of its own. */
            atomic_fetch_add(&map->generation, 1);
            atomic_store(&slot->key, 0);
        }
    }
    atomic_store(&map->used, 0);
    atomic_fetch_add(&map->generation, 1);
    atomic_fetch_add(&map->clearings, 1);
    if (is_first)
        atomic_store(&map->clearer, 0);
}

static void unmap_table(uintptr_t table)
{
    if (table)
        sys_unmap((void *)wordmap_view_of(table).slots, bytes_of(bits_of(table)));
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
