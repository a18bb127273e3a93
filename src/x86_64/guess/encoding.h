/* An instruction's fields, as the Intel SDM names them in volume 2, chapter 2. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* The processor's register numbers, which are not DWARF's. */
enum { CPU_RBX = 3, CPU_RSP = 4, CPU_RBP = 5, CPU_R10 = 10, CPU_R12 = 12, CPU_RIP = 16, CPU_NONE };

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
/* Added to an opcode: its map, and whether VEX, EVEX or XOP led to it. */
enum { MAP_0F = 0x100, MAP_0F38 = 0x200, MAP_0F3A = 0x300, VECTOR = 0x2000 };

struct encoding {
    unsigned opcode;
    uint8_t rex; /* or the same bits of a vector prefix */
    bool is_16_bit, has_short_address, has_segment, is_untracked, is_repeated;
    uint8_t group;  /* ModRM's middle field, as part of the opcode */
    uint8_t reg;    /* ModRM's middle field, as a register */
    uint8_t direct; /* the other operand if it is a register, or CPU_NONE */
    uint8_t third;  /* the register in a vector prefix */
    /* That other operand is at base + (index << scale) + displacement, unless base is CPU_NONE. */
    uint8_t base, index, scale;
    int32_t displacement, immediate;
};

static inline uint8_t encoding_extend(const struct encoding *encoding, unsigned field,
                                      unsigned rex_bit)
{
    return (field & 7) | (encoding->rex & rex_bit ? 8 : 0);
}

/* A bit for each general register that the instruction may write, but for its pushes and pops. */
uint16_t usp_encoding_writes(const struct encoding *encoding);
