/* Bounded reading of little-endian bytes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/compiler.h"

/* Bytes that we can read, and the address that they have where they come from. */
struct span {
    const uint8_t *data;
    size_t size;
    uint64_t address;
};

static inline bool span_holds(struct span span, uint64_t address, uint64_t size)
{
    uint64_t offset = address - span.address;
    return offset <= span.size && size <= span.size - offset;
}

/* The part from `address` on; empty if that lies outside. */
static inline struct span span_from(struct span span, uint64_t address)
{
    uint64_t offset = address - span.address;
    if (offset >= span.size)
        return (struct span){.address = address};
    return (struct span){span.data + offset, span.size - offset, address};
}

/* A read past the end yields 0 and sets `failed` for good, so a parser may check once. */
struct reader {
    struct span rest;
    bool failed;
};

static inline void reader_fail(struct reader *reader)
{
    reader->failed = true;
    reader->rest.size = 0;
}

static ALWAYS_INLINE struct span reader_span(struct reader *reader, uint64_t size)
{
    struct span taken = {reader->rest.data, size, reader->rest.address};
    if (unlikely(size > reader->rest.size)) {
        reader_fail(reader);
        taken.size = 0;
    } else if (size) {
        reader->rest =
            (struct span){taken.data + size, reader->rest.size - size, taken.address + size};
    }
    return taken;
}

/* An unsigned integer of 1 to 8 bytes. */
static ALWAYS_INLINE uint64_t reader_uint(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    struct span bytes = reader_span(reader, size);
    if (likely(bytes.size))
        memcpy(&value, bytes.data, size);
    return value;
}

static ALWAYS_INLINE int64_t reader_int(struct reader *reader, size_t size)
{
    unsigned unused = (64 - 8 * size) % 64;
    return (int64_t)(reader_uint(reader, size) << unused) >> unused;
}

static ALWAYS_INLINE uint8_t reader_byte(struct reader *reader)
{
    return reader_uint(reader, 1);
}

/* Decodes a LEB128 and gives its length, or 0 if it is cut off or too long. */
struct leb {
    uint64_t value;
    size_t size;
};
struct leb usp_reader_long_leb(const uint8_t *data, size_t size, bool is_signed);

/* Nearly all take one byte. The rest is out of line, as a cold parser pays for its size. */
static ALWAYS_INLINE uint64_t reader_leb(struct reader *reader, bool is_signed)
{
    struct span *rest = &reader->rest;
    struct leb leb;
    if (likely(rest->size && rest->data[0] < 0x80))
        leb = (struct leb){is_signed ? (rest->data[0] ^ 0x40ULL) - 0x40 : rest->data[0], 1};
    else if (!(leb = usp_reader_long_leb(rest->data, rest->size, is_signed)).size) {
        reader_fail(reader);
        return 0;
    }
    *rest = (struct span){rest->data + leb.size, rest->size - leb.size, rest->address + leb.size};
    return leb.value;
}

static ALWAYS_INLINE uint64_t reader_uleb(struct reader *reader)
{
    return reader_leb(reader, false);
}

static ALWAYS_INLINE int64_t reader_sleb(struct reader *reader)
{
    return (int64_t)reader_leb(reader, true);
}
