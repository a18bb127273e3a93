/* An array that grows at its end, in our own pages. A zeroed one is empty. Safe anywhere. */
#pragma once
#include "common/pages.h"

struct vector {
    struct pages pages;
    size_t size; /* the bytes in use */
};

#define VECTOR_COUNT(vector, type) ((vector).size / sizeof(type))
#define VECTOR_AT(vector, type, index) ((type *)(vector).pages.data + (index))

/* Makes room for `size` more bytes, which may move the data. Returns that room, or null. */
static inline void *vector_extend(struct vector *vector, size_t size)
{
    enum { FIRST_BYTES = 16 * PAGE_BYTES };
    if (unlikely(size >= vector->pages.size - vector->size) &&
        !usp_pages_extend(&vector->pages, vector->pages.size + MAX(size, FIRST_BYTES)))
        return NULL;
    vector->size += size;
    return (uint8_t *)vector->pages.data + vector->size - size;
}

/* False if there is no memory. */
static inline bool vector_add(struct vector *vector, const void *item, size_t size)
{
    void *room = vector_extend(vector, size);
    if (room)
        memcpy(room, item, size);
    return room;
}

static inline void vector_free(struct vector *vector)
{
    pages_free(&vector->pages);
    vector->size = 0;
}
