/* Just enough of the instruction set to follow control and the stack pointer. */
#pragma once
#include <stddef.h>

#include "x86_64/guess/encoding.h"

enum { INSTRUCTION_MAX = 15 };

/* An operand's place is `base` + (`index` << `scale`) + `value`, and unknown without a base. */
enum operation {
    OP_OTHER, /* leaves rsp alone, and goes on to the next instruction */
    OP_NOP,
    OP_PUSH,     /* `reg`, or else the word at the place */
    OP_POP,      /* into `reg` */
    OP_LOAD,     /* `reg` = the word at the place */
    OP_STORE,    /* the word at the place = `reg` */
    OP_ADDRESS,  /* `reg` = the place */
    OP_MASK,     /* `reg` &= `value` */
    OP_SUBTRACT, /* `reg` -= `base` */
    OP_DEDUCT,   /* `reg` -= the word at the place */
    OP_EXCHANGE, /* `reg` with `base` */
    OP_LOSE_SP,  /* moves rsp in some other way */
    OP_LEAVE,
    OP_CALL,   /* `value` bytes on from its end if `base` is CPU_RIP, and else through a pointer */
    OP_BRANCH, /* may go `value` bytes on from its end */
    /* These never go on to the next instruction. */
    OP_JUMP,         /* goes `value` bytes on from its end */
    OP_JUMP_POINTER, /* to `reg`, or else to the word at the place */
    OP_JUMP_TABLE,   /* to an element of an array */
    OP_RETURN,
    OP_STOP, /* traps, or has no place in a program */
};

struct instruction {
    uint8_t length;
    uint8_t operation;
    uint8_t reg, base, index, scale;
    uint16_t writes; /* a bit for each register that it may change; pushes and pops imply rsp */
    int32_t value;
};

static inline bool instruction_moves_sp(const struct instruction *instruction)
{
    uint8_t operation = instruction->operation;
    return instruction->writes >> CPU_RSP & 1 || operation == OP_PUSH || operation == OP_POP ||
           operation == OP_LEAVE;
}

/* Returns false if the instruction does not end within `size` bytes. */
bool usp_decode(const uint8_t *code, size_t size, struct instruction *instruction);
