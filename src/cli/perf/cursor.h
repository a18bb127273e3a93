/* Bounded reads of a record's fields, which need not be aligned. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* After a read that does not fit, `overrun` is set and all further reads give nothing. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

/* Returns `count` items of `size` bytes, or null. */
static inline const uint8_t *take(struct cursor *cursor, uint64_t count, size_t size)
{
    size_t bytes;
    if (cursor->overrun || __builtin_mul_overflow(count, size, &bytes) || bytes > cursor->left) {
        cursor->overrun = true;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += bytes;
    cursor->left -= bytes;
    return start;
}

static inline uint64_t word_at(const uint8_t *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * sizeof word, sizeof word);
    return word;
}

static inline uint64_t take_number(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    const uint8_t *bytes = take(cursor, 1, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static inline uint64_t take_u64(struct cursor *cursor)
{
    return take_number(cursor, sizeof(uint64_t));
}

static inline uint32_t take_u32(struct cursor *cursor)
{
    return take_number(cursor, sizeof(uint32_t));
}

/* A string in a field of `size` bytes; null if it does not end there. */
static inline const char *take_text(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = take(cursor, size, 1);
    return bytes && memchr(bytes, 0, size) ? (const char *)bytes : NULL;
}
