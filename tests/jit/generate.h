/* Generates a function and its .eh_frame. No guess can get through the function: it clears rbp and
 * keeps its frame's size in a register. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Calls `callee` with `argument` and its own return address. */
typedef void generated_fn(void *argument, void (*callee)(void *argument, uintptr_t return_address));

enum { GENERATED_CODE_BYTES = 32, GENERATED_FRAME_MAX = 8000 };

struct __attribute__((packed)) generated_cie {
    uint32_t length, id;
    uint8_t rest[16];
};

struct __attribute__((packed)) generated_fde {
    uint32_t length, cie_distance;
    int32_t start;
    uint32_t size;
    uint8_t augmentation_size, program[15];
};

struct generated_frames {
    struct generated_cie cie;
    struct generated_fde fde;
    uint32_t terminator;
};

struct generated {
    uint8_t code[GENERATED_CODE_BYTES] __attribute__((aligned(16)));
    struct generated_frames frames;
};

static inline struct generated *generated_map(size_t count)
{
    void *memory = mmap(NULL, count * sizeof(struct generated), PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return (struct generated *)memory;
}

/* "zR", pc-relative pointers; the CFA is rsp + 8, with the return address below it. */
static inline void generate_cie(struct generated_cie *cie)
{
    *cie = (struct generated_cie){
        sizeof *cie - 4, 0, {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}};
}

static inline void generate_fde(struct generated_fde *fde, const struct generated_cie *cie,
                                uintptr_t start, uint32_t size, unsigned frame)
{
    enum { ADVANCE = 0x40, CFA_OFFSET = 0x0e, RBP_AT = 0x86 };
    unsigned cfa = frame + 16;
    *fde = (struct generated_fde){
        .length = sizeof *fde - 4,
        .cie_distance = (uint32_t)((uintptr_t)fde + offsetof(struct generated_fde, cie_distance) -
                                   (uintptr_t)cie),
        .start = (int32_t)(start - (uintptr_t)fde - offsetof(struct generated_fde, start)),
        .size = size,
        .program = {ADVANCE + 8, CFA_OFFSET, 16, RBP_AT, 2, ADVANCE + 8, CFA_OFFSET,
                    (uint8_t)(0x80 | cfa), (uint8_t)(cfa >> 7), ADVANCE + 12, CFA_OFFSET, 16,
                    ADVANCE + 1, CFA_OFFSET, 8}};
}

/* `frame` is a multiple of 16, up to GENERATED_FRAME_MAX. */
static inline void generate(struct generated *function, unsigned frame)
{
    uint8_t low = frame, high = frame >> 8;
    const uint8_t code[GENERATED_CODE_BYTES] = {
        0x48, 0x89, 0xf0,          /* mov %rsi, %rax */
        0x48, 0x8b, 0x34, 0x24,    /* mov (%rsp), %rsi */
        0x55,                      /* push %rbp */
        0xb9, low,  high, 0,    0, /* mov $frame, %ecx */
        0x48, 0x29, 0xcc,          /* sub %rcx, %rsp */
        0x31, 0xed,                /* xor %ebp, %ebp */
        0xff, 0xd0,                /* call *%rax */
        0xb9, low,  high, 0,    0, /* mov $frame, %ecx */
        0x48, 0x01, 0xcc,          /* add %rcx, %rsp */
        0x5d,                      /* pop %rbp */
        0xc3,                      /* ret */
    };
    memcpy(function->code, code, sizeof code);
    generate_cie(&function->frames.cie);
    generate_fde(&function->frames.fde, &function->frames.cie, (uintptr_t)function->code,
                 sizeof code, frame);
    function->frames.terminator = 0;
}
