/* Generates a function and its .eh_frame. No guess can get through the function: it clears the
 * frame pointer and keeps its frame's size in a register. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/host.h"

/* Calls `callee` with `argument` and its own return address. */
typedef void generated_fn(void *argument, void (*callee)(void *argument, uintptr_t return_address));

enum { GENERATED_CODE_BYTES = ON_HOST(32, 48), GENERATED_FRAME_MAX = 8000 };

struct __attribute__((packed)) generated_cie {
    uint32_t length, id;
    uint8_t rest[16];
};

struct __attribute__((packed)) generated_fde {
    uint32_t length, cie_distance;
    int32_t start;
    uint32_t size;
    uint8_t augmentation_size, program[ON_HOST(15, 23)];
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

/* "zR", pc-relative pointers; and the rules at a function's first instruction. */
static inline void generate_cie(struct generated_cie *cie)
{
#ifdef __x86_64__
    *cie = (struct generated_cie){
        sizeof *cie - 4, 0, {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}};
#else
    *cie = (struct generated_cie){
        sizeof *cie - 4, 0, {1, 'z', 'R', 0, 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0}};
#endif
}

static inline void generate_fde(struct generated_fde *fde, const struct generated_cie *cie,
                                uintptr_t start, uint32_t size, unsigned frame)
{
    enum { ADVANCE = 0x40, CFA_OFFSET = 0x0e, SAVED = 0x80, RESTORED = 0xc0 };
    unsigned cfa = frame + 16;
    *fde = (struct generated_fde){
        .length = sizeof *fde - 4,
        .cie_distance = (uint32_t)((uintptr_t)fde + offsetof(struct generated_fde, cie_distance) -
                                   (uintptr_t)cie),
        .start = (int32_t)(start - (uintptr_t)fde - offsetof(struct generated_fde, start)),
        .size = size,
#ifdef __x86_64__
        .program = {ADVANCE + 8, CFA_OFFSET, 16, SAVED + 6, 2, ADVANCE + 8, CFA_OFFSET,
                    (uint8_t)(0x80 | cfa), (uint8_t)(cfa >> 7), ADVANCE + 12, CFA_OFFSET, 16,
                    ADVANCE + 1, CFA_OFFSET, 8}
#else
        /* clang-format off */
        .program = {ADVANCE + 3, CFA_OFFSET, 16, SAVED + 29, 2, SAVED + 30, 1,
                    ADVANCE + 2, CFA_OFFSET, (uint8_t)(0x80 | cfa), (uint8_t)(cfa >> 7),
                    ADVANCE + 4, CFA_OFFSET, 16,
                    ADVANCE + 1, CFA_OFFSET, 0, RESTORED + 29, RESTORED + 30}
    /* clang-format on */
#endif
    };
}

static inline void generated_write(struct generated *function, const void *code, size_t size)
{
    memcpy(function->code, code, size);
    __builtin___clear_cache((char *)function->code, (char *)function->code + size);
}

/* `frame` is a multiple of 16, up to GENERATED_FRAME_MAX. */
static inline void generate(struct generated *function, unsigned frame)
{
#ifdef __x86_64__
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
#else
    const uint32_t code[GENERATED_CODE_BYTES / 4] = {
        0xaa0103f0, /* mov x16, x1 */
        0xaa1e03e1, /* mov x1, x30 */
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0x18000109, /* ldr w9, frame */
        0xcb2963ff, /* sub sp, sp, x9 */
        0xd280001d, /* mov x29, #0 */
        0xd63f0200, /* blr x16 */
        0x18000089, /* ldr w9, frame */
        0x8b2963ff, /* add sp, sp, x9 */
        0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
        0xd65f03c0, /* ret */
        frame,
    };
#endif
    generated_write(function, code, sizeof code);
    generate_cie(&function->frames.cie);
    generate_fde(&function->frames.fde, &function->frames.cie, (uintptr_t)function->code,
                 sizeof code, frame);
    function->frames.terminator = 0;
}
