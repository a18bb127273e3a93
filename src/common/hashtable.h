/* A hash table of objects that begin with a struct keyed. A zeroed table is empty. The caller
 * locks it, and owns the objects. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct keyed {
    struct keyed *next;
    uint64_t key; /* well mixed */
};

struct keyed_table {
    struct keyed **buckets;
    size_t size, count;
};

struct keyed *usp_keyed_find(const struct keyed_table *table, uint64_t key);

/* False if there is no memory. */
bool usp_keyed_add(struct keyed_table *table, struct keyed *object);

void usp_keyed_remove(struct keyed_table *table, struct keyed *object);

/* Frees the table and its objects. */
void usp_keyed_free(struct keyed_table *table);
