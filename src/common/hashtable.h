/* A hash table of objects that begin with a struct hash_node. A zeroed table is empty. The caller
 * locks it, and owns the objects. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_node {
    struct hash_node *next;
    uint64_t key; /* well mixed */
};

struct hashtable {
    struct hash_node **buckets;
    size_t size, count;
};

struct hash_node *usp_hashtable_find(const struct hashtable *table, uint64_t key);

/* False if there is no memory. */
bool usp_hashtable_add(struct hashtable *table, struct hash_node *object);

void usp_hashtable_remove(struct hashtable *table, struct hash_node *object);

/* Frees the table and its objects. */
void usp_hashtable_free(struct hashtable *table);
