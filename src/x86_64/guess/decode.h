/* Just enough of the instruction set to follow control and the stack pointer. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_MAX = 15 };

/* The processor's register numbers, which are not DWARF's. */
enum { CPU_RBX = 3, CPU_RSP = 4, CPU_RBP = 5, CPU_R10 = 10, CPU_R12 = 12, CPU_RIP = 16, CPU_NONE };

enum operation {
    OP_OTHER, /* leaves rsp alone, and goes on to the next instruction */
    OP_NOP,
    OP_PUSH,    /* `reg`, or else the word at `base` + `value`, or else something unknown */
    OP_POP,     /* into `reg` */
    OP_LOAD,    /* `reg` = the word at `base` + `value` */
    OP_ADDRESS, /* `reg` = `base` + `value` */
    OP_LOSE_SP, /* moves rsp by an amount that the code does not tell */
    OP_LEAVE,
    OP_CALL,
    OP_BRANCH, /* may go `value` bytes on from its end */
    /* These never go on to the next instruction. */
    OP_JUMP,         /* goes `value` bytes on from its end */
    OP_JUMP_POINTER, /* to `reg`, or else to the word at `base` + `value` */
    OP_JUMP_TABLE,   /* to an element of an array */
    OP_RETURN,
    OP_STOP, /* traps, or has no place in a program */
};

struct instruction {
    uint8_t length;
    uint8_t operation;
    uint8_t reg, base;
    int32_t value;
};

/* Returns false if the instruction does not end within `size` bytes. */
bool usp_decode(const uint8_t *code, size_t size, struct instruction *instruction);
