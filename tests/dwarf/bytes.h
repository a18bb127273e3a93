/* Hand-made unwind tables. */
#pragma once
#include <stdlib.h>
#include <sys/mman.h>

#include "dwarf/fde.h"
#include "support/unit.h"

/* Where the bytes pretend to be. */
enum { BASE = 0x40000 };

struct bytes {
    size_t size;
    uint8_t data[4096];
};

/* A string literal as a pointer and a length. */
#define CODE(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static inline void put(struct bytes *bytes, const uint8_t *data, size_t size)
{
    require(size <= sizeof bytes->data - bytes->size, "the table is too large");
    if (size)
        memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static inline void put_uint(struct bytes *bytes, uint64_t value, size_t size)
{
    put(bytes, (const uint8_t *)&value, size);
}

static inline void patch_uint(struct bytes *bytes, size_t offset, uint64_t value, size_t size)
{
    memcpy(bytes->data + offset, &value, size);
}

static inline void put_leb(struct bytes *bytes, uint64_t value, bool is_signed)
{
    for (bool more = true; more;) {
        uint8_t low = value & 0x7f;
        value = is_signed ? (uint64_t)((int64_t)value >> 7) : value >> 7;
        more = value != (is_signed && low & 0x40 ? UINT64_MAX : 0);
        put_uint(bytes, low | more << 7, 1);
    }
}

/* In that DW_EH_PE format. Of the bases, only pcrel is taken off. */
static inline void put_pointer(struct bytes *bytes, uint64_t value, uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    if ((encoding & 0x70) == 0x10)
        value -= BASE + bytes->size;
    if (sizes[encoding & 7])
        put_uint(bytes, value, sizes[encoding & 7]);
    else
        put_leb(bytes, value, encoding & 8);
}

/* A copy that ends at a guard page, so that an overrun faults. It lasts until the next call. */
static inline struct span guarded(const uint8_t *data, size_t size)
{
    enum { ROOM = 1 << 16 };
    static uint8_t *guard;
    if (!guard) {
        uint8_t *pages =
            mmap(NULL, 2 * (size_t)ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(pages != MAP_FAILED && !mprotect(pages, ROOM, PROT_READ | PROT_WRITE), "mmap");
        guard = pages + ROOM;
    }
    require(size <= ROOM, "the table is too large");
    if (size)
        memcpy(guard - size, data, size);
    return (struct span){guard - size, size, BASE};
}

/* How a CIE and its FDEs are laid out. */
struct layout {
    const char *augmentation;
    uint8_t version;
    uint8_t address_encoding, personality_encoding, lsda_encoding;
    bool is_64_bit, is_debug_frame;
};

enum { PERSONALITY = 0x7300, LSDA = 0x7400, CODE_ALIGN = 3, DATA_ALIGN = -72, RA_COLUMN = 16 };

#define CIE_PROGRAM "\x0c\x07\x08\x90\x01"
#define FDE_PROGRAM "\x41\x0e\x10"

static inline size_t begin_record(struct bytes *bytes, const struct layout *layout)
{
    size_t start = bytes->size;
    put_uint(bytes, UINT32_MAX, 4);
    if (layout->is_64_bit)
        put_uint(bytes, 0, 8);
    return start;
}

static inline size_t end_record(struct bytes *bytes, const struct layout *layout, size_t start)
{
    if (layout->is_64_bit)
        patch_uint(bytes, start + 4, bytes->size - start - 12, 8);
    else
        patch_uint(bytes, start, bytes->size - start - 4, 4);
    return start;
}

/* In .eh_frame the id has 4 bytes even after a 64-bit length (LSB core specification, 10.6.1). */
static inline size_t id_size(const struct layout *layout)
{
    return layout->is_64_bit && layout->is_debug_frame ? 8 : 4;
}

/* Each returns the record's offset. */
static inline size_t put_cie(struct bytes *bytes, const struct layout *layout)
{
    size_t start = begin_record(bytes, layout);
    put_uint(bytes, layout->is_debug_frame ? UINT64_MAX : 0, id_size(layout));
    put_uint(bytes, layout->version, 1);
    put(bytes, (const uint8_t *)layout->augmentation, strlen(layout->augmentation) + 1);
    if (layout->version == 4)
        put(bytes, CODE("\x08\x00"));
    put_leb(bytes, CODE_ALIGN, false);
    put_leb(bytes, DATA_ALIGN, true);
    /* A padded LEB128, which a reader of version 1's single byte would get wrong. */
    if (layout->version == 1)
        put_uint(bytes, RA_COLUMN, 1);
    else
        put_uint(bytes, RA_COLUMN | 0x80, 2);

    if (layout->augmentation[0] == 'z') {
        size_t length_at = bytes->size;
        put_uint(bytes, 0, 1);
        for (const char *letter = layout->augmentation + 1; *letter; letter++) {
            if (*letter == 'R') {
                put_uint(bytes, layout->address_encoding, 1);
            } else if (*letter == 'L') {
                put_uint(bytes, layout->lsda_encoding, 1);
            } else if (*letter == 'P') {
                put_uint(bytes, layout->personality_encoding, 1);
                put_pointer(bytes, PERSONALITY, layout->personality_encoding);
            } else if (*letter != 'S') {
                put(bytes, CODE("\xff\xff\xff"));
            }
        }
        patch_uint(bytes, length_at, bytes->size - length_at - 1, 1);
    }
    put(bytes, CODE(CIE_PROGRAM));
    return end_record(bytes, layout, start);
}

static inline size_t put_fde(struct bytes *bytes, const struct layout *layout, size_t cie,
                             uint64_t function, uint64_t size)
{
    size_t start = begin_record(bytes, layout);
    put_uint(bytes, layout->is_debug_frame ? cie : bytes->size - cie, id_size(layout));
    put_pointer(bytes, function, layout->address_encoding);
    put_pointer(bytes, size, layout->address_encoding & 0x0f);
    if (layout->augmentation[0] == 'z') {
        size_t length_at = bytes->size;
        put_uint(bytes, 0, 1);
        if (strchr(layout->augmentation, 'L') && layout->lsda_encoding != 0xff)
            put_pointer(bytes, LSDA, layout->lsda_encoding);
        patch_uint(bytes, length_at, bytes->size - length_at - 1, 1);
    }
    put(bytes, CODE(FDE_PROGRAM));
    return end_record(bytes, layout, start);
}
