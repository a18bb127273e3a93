/* Numbers distinct byte strings 0, 1, 2... in the order they are first seen. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

/* Zero it to start. */
struct intern {
    uint32_t count;
    struct intern_key *keys;
    size_t key_capacity;
    struct intern_slot *slots;
    size_t slot_count;
    struct intern_block *block;
};

/* Returns the key's number. If the key is new, that is the former `count`. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* NO_ID if the key was never added. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* The table's copy: it never moves, is aligned to 8 bytes, and is followed by a zero byte. */
const void *intern_key(const struct intern *table, uint32_t id);
size_t intern_key_size(const struct intern *table, uint32_t id);

void intern_free(struct intern *table);
