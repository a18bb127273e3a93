/* What an A64 instruction does to the stack and to control (Arm ARM, C4.1). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whole instructions. */
#define WORD_NOP 0xd503201fU
#define WORD_BTI_C 0xd503245fU
#define WORD_AUTIA1716 0xd503219fU
#define WORD_BR_X17 0xd61f0220U
#define WORD_SVC 0xd4000001U
#define WORD_MOV_X8(number) (0xd2800008U | (number) << 5)

/* In an operand, 31 is sp. */
enum { NO_REGISTER = 32 };

enum operation {
    OP_OTHER,        /* overwrites `reg` */
    OP_ADD,          /* reg = base + value; a constant if there is no base */
    OP_ADD_REGISTER, /* reg = base + second * value */
    OP_INSERT,       /* reg's second 16 bits become `value` */
    OP_LOAD,         /* of `reg` and `second`, at base + value; then base moves by `step` */
    OP_STORE,
    OP_CALL, /* from here on, control leaves the straight line; `value` is the distance, or 0 */
    OP_BRANCH,
    OP_JUMP,
    OP_JUMP_POINTER, /* to `reg` */
    OP_RETURN,
    OP_STOP,
};

struct instruction {
    uint8_t operation, reg, second, base;
    int32_t value, step;
};

static inline uint32_t field(uint32_t word, unsigned low, unsigned bits)
{
    return word >> low & ((1U << bits) - 1);
}

static inline int32_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
    return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

struct instruction usp_aarch64_decode(uint32_t word);
