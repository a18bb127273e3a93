#include "common/hashtable.h"

#include <stdlib.h>

static struct keyed **bucket_of(const struct keyed_table *table, uint64_t key)
{
    return &table->buckets[key & (table->size - 1)];
}

struct keyed *usp_keyed_find(const struct keyed_table *table, uint64_t key)
{
    struct keyed *object = table->size ? *bucket_of(table, key) : NULL;
    while (object && object->key != key)
        object = object->next;
    return object;
}

static void link_in(struct keyed_table *table, struct keyed *object)
{
    struct keyed **bucket = bucket_of(table, object->key);
    object->next = *bucket;
    *bucket = object;
    table->count++;
}

static void grow(struct keyed_table *table)
{
    struct keyed_table larger = {.size = table->size ? 2 * table->size : 16};
    larger.buckets = calloc(larger.size, sizeof(void *));
    if (!larger.buckets)
        return;
    for (size_t i = 0; i < table->size; i++) {
        for (struct keyed *object = table->buckets[i], *next; object; object = next) {
            next = object->next;
            link_in(&larger, object);
        }
    }
    free(table->buckets);
    *table = larger;
}

bool usp_keyed_add(struct keyed_table *table, struct keyed *object)
{
    if (table->count >= table->size)
        grow(table);
    if (table->size)
        link_in(table, object);
    return table->size;
}

void usp_keyed_remove(struct keyed_table *table, struct keyed *object)
{
    struct keyed **link = bucket_of(table, object->key);
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    table->count--;
}

void usp_keyed_free(struct keyed_table *table)
{
    for (size_t i = 0; i < table->size; i++) {
        for (struct keyed *object = table->buckets[i], *next; object; object = next) {
            next = object->next;
            free(object);
        }
    }
    free(table->buckets);
    *table = (struct keyed_table){0};
}
