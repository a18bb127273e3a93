#include "common/reader.h"

#include "common/cold.h"

/* Assemblers may pad a LEB128, so a few more bytes than 64 bits need are accepted. */
enum { LEB_BYTES_MAX = 16 };

DWARF_PATH struct leb usp_reader_long_leb(const uint8_t *data, size_t size, bool is_signed)
{
    uint64_t value = 0;
#pragma GCC unroll 1
    for (size_t used = 0, shift = 0; used < MIN(size, LEB_BYTES_MAX);) {
        uint8_t byte = data[used++];
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte & 0x80)
            continue;
        if (is_signed && shift < 64 && byte & 0x40)
            value |= UINT64_MAX << shift;
        return (struct leb){value, used};
    }
    return (struct leb){0};
}
