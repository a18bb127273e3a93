/* Hexadecimal text, for places where printf is not safe. */
#pragma once
#include <stdint.h>

/* Of the lowest four bits. */
static inline char hex_digit(uint64_t value)
{
    return "0123456789abcdef"[value & 0xf];
}

/* With no leading zeros and no terminator. Returns the end. */
static inline char *put_hex(char *text, uint64_t value)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *text++ = hex_digit(value >> shift);
    return text;
}
