#include "common/hashtable.h"

#include <stdlib.h>

static struct hash_node **bucket_of(const struct hashtable *table, uint64_t key)
{
    return &table->buckets[key & (table->size - 1)];
}

struct hash_node *usp_hashtable_find(const struct hashtable *table, uint64_t key)
{
    struct hash_node *object = table->size ? *bucket_of(table, key) : NULL;
    while (object && object->key != key)
        object = object->next;
    return object;
}

static void link_in(struct hashtable *table, struct hash_node *object)
{
    struct hash_node **bucket = bucket_of(table, object->key);
    object->next = *bucket;
    *bucket = object;
    table->count++;
}

static void grow(struct hashtable *table)
{
    struct hashtable larger = {.size = table->size ? 2 * table->size : 16};
    larger.buckets = calloc(larger.size, sizeof(void *));
    if (!larger.buckets)
        return;
    for (size_t i = 0; i < table->size; i++) {
        for (struct hash_node *object = table->buckets[i], *next; object; object = next) {
            next = object->next;
            link_in(&larger, object);
        }
    }
    free(table->buckets);
    *table = larger;
}

bool usp_hashtable_add(struct hashtable *table, struct hash_node *object)
{
    if (table->count >= table->size)
        grow(table);
    if (table->size)
        link_in(table, object);
    return table->size;
}

void usp_hashtable_remove(struct hashtable *table, struct hash_node *object)
{
    struct hash_node **link = bucket_of(table, object->key);
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    table->count--;
}

void usp_hashtable_free(struct hashtable *table)
{
    for (size_t i = 0; i < table->size; i++) {
        for (struct hash_node *object = table->buckets[i], *next; object; object = next) {
            next = object->next;
            free(object);
        }
    }
    free(table->buckets);
    *table = (struct hashtable){0};
}
