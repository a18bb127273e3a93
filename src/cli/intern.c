#include "cli/intern.h"
#include "cli/alloc.h"
#include "common/compiler.h"
#include "common/hash.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK = 256, LARGEST_BLOCK = 256 << 10 };

struct intern_key {
    const void *bytes;
    size_t size;
};

struct intern_slot {
    uint32_t hash;
    uint32_t number; /* the id plus one; 0 in an empty slot */
};

struct intern_block {
    struct intern_block *older;
    size_t used, size;
    char bytes[];
};

static const void *keep(struct intern *table, const void *key, size_t size)
{
    size_t padded = (size + 8) & ~(size_t)7;
    struct intern_block *block = table->block;
    if (!block || block->size - block->used < padded) {
        size_t room = block ? 2 * block->size : FIRST_BLOCK;
        room = MIN(room, LARGEST_BLOCK);
        room = MAX(room, padded);
        block = xcalloc(1, sizeof *block + room);
        block->older = table->block;
        block->size = room;
        table->block = block;
    }
    char *copy = block->bytes + block->used;
    block->used += padded;
    return size ? memcpy(copy, key, size) : copy;
}

static void grow(struct intern *table)
{
    size_t count = table->slot_count ? 2 * table->slot_count : 16;
    if (count > NO_ID)
        die("out of memory");
    struct intern_slot *slots = xcalloc(count, sizeof *slots);
    for (size_t i = 0; i < table->slot_count; i++) {
        if (!table->slots[i].number)
            continue;
        size_t at = table->slots[i].hash & (count - 1);
        while (slots[at].number)
            at = (at + 1) & (count - 1);
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
}

/* The key's slot, or the empty one where it belongs. */
static struct intern_slot *probe(const struct intern *table, const void *key, size_t size,
                                 uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct intern_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (!slot->number)
            return slot;
        if (slot->hash != hash)
            continue;
        const struct intern_key *known = &table->keys[slot->number - 1];
        if (known->size == size && (size == 0 || memcmp(known->bytes, key, size) == 0))
            return slot;
    }
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
    if (table->count >= table->slot_count / 2)
        grow(table);
    uint32_t hash = hash_bytes(0, key, size);
    struct intern_slot *slot = probe(table, key, size, hash);
    if (!slot->number) {
        table->keys =
            xreserve(table->keys, &table->key_capacity, table->count + 1, sizeof *table->keys);
        table->keys[table->count++] = (struct intern_key){keep(table, key, size), size};
        *slot = (struct intern_slot){hash, table->count};
    }
    return slot->number - 1;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    return table->count ? probe(table, key, size, hash_bytes(0, key, size))->number - 1 : NO_ID;
}

const void *intern_key(const struct intern *table, uint32_t id)
{
    return table->keys[id].bytes;
}

size_t intern_key_size(const struct intern *table, uint32_t id)
{
    return table->keys[id].size;
}

void intern_free(struct intern *table)
{
    while (table->block) {
        struct intern_block *older = table->block->older;
        free(table->block);
        table->block = older;
    }
    free(table->keys);
    free(table->slots);
    *table = (struct intern){0};
}
