/* A frame's shape: one word that says how to get from the frame to its caller. It depends on the
 * code address and its module alone, never on one walk's values, so it can be cached.
 *
 *   bits  0..31  offset      bits 50..52  kind        bit  54      odd rbp offset
 *   bits 32..49  saves       bit  53      guessed     bits 55..63  owner
 */
#pragma once
#include "common/end.h"
#include "dwarf/row.h"

typedef uint64_t shape_t;

enum shape_kind {
    SHAPE_SP,        /* the return address is at rsp + offset, and the CFA just above it */
    SHAPE_FP,        /* the same, at rbp + offset */
    SHAPE_REALIGNED, /* gcc's: the CFA is stored at rbp - offset, and rbp at rbp */
    SHAPE_INDIRECT,  /* OpenSSL's: the CFA is *(rsp + low 16 bits) + high 16 bits */
    SHAPE_SIGNAL,    /* rsp points at the kernel's ucontext_t */
    SHAPE_END,       /* the walk ends here; the offset is the reason */
    SHAPE_GENERAL,   /* the interpreter must run each time */
    SHAPE_UNSURE,    /* unknown code: a call that just landed here, or else a frame pointer */
};

/* The callee-saved registers, in the order of their 3-bit fields. A field n other than 0 says that
 * the register is saved n words below the return address (below rbp, in a realigned frame). */
enum { SAVE_FP, SAVE_RBX, SAVE_R12, SAVE_R13, SAVE_R14, SAVE_R15, SAVE_COUNT, SAVE_DEPTH_MAX = 7 };
static const uint8_t shape_saved_regs[SAVE_COUNT] = {UNSPOOL_RBP, UNSPOOL_RBX, UNSPOOL_R12,
                                                     UNSPOOL_R13, UNSPOOL_R14, UNSPOOL_R15};

enum { SHAPE_SAVES_SHIFT = 32, SHAPE_KIND_SHIFT = 50, SHAPE_OWNER_SHIFT = 55, SHAPE_OWNERS = 512 };

#define SHAPE_GUESSED (1ULL << 53)
/* An rbp-based frame whose return address is not at rbp + 8; the fast trace assumes that it is. */
#define SHAPE_ODD_FP (1ULL << 54)
/* The bits from the kind up: all 0 in the commonest shape. */
#define SHAPE_TAG (UINT64_MAX << SHAPE_KIND_SHIFT)

static inline shape_t shape_make(enum shape_kind kind, uint32_t offset)
{
    shape_t odd = kind == SHAPE_FP && offset != 8 ? SHAPE_ODD_FP : 0;
    return odd | (shape_t)kind << SHAPE_KIND_SHIFT | offset;
}

static inline shape_t shape_end(enum unspool_end reason)
{
    return shape_make(SHAPE_END, reason);
}

/* To be or-ed into a shape. */
static inline shape_t shape_saving(unsigned field, unsigned depth)
{
    return (shape_t)depth << (SHAPE_SAVES_SHIFT + 3 * field);
}

/* push %rbp; mov %rsp, %rbp */
static inline shape_t shape_frame_pointer(void)
{
    return shape_make(SHAPE_FP, 8) | shape_saving(SAVE_FP, 1);
}

static inline enum shape_kind shape_kind(shape_t shape)
{
    return (enum shape_kind)(shape >> SHAPE_KIND_SHIFT & 7);
}

static inline uint32_t shape_offset(shape_t shape)
{
    return (uint32_t)shape;
}

static inline unsigned shape_depth(shape_t shape, unsigned field)
{
    return shape >> (SHAPE_SAVES_SHIFT + 3 * field) & 7;
}

/* What must be confirmed before the shape is believed. Only the local cache uses owners. */
static inline unsigned shape_owner(shape_t shape)
{
    return shape >> SHAPE_OWNER_SHIFT;
}

/* Whether, its owner aside, the shape is an rsp-based frame or a standard rbp-based one. */
static inline bool shape_is_plain(shape_t shape)
{
    return (shape >> SHAPE_KIND_SHIFT & 0x1f) <= SHAPE_FP;
}

static inline bool shape_is_root(shape_t shape)
{
    return shape_kind(shape) == SHAPE_END && shape_offset(shape) == UNSPOOL_END_ROOT;
}

/* Reduces the row in force at `pc` (an ELF or a run-time address: only its low bits matter). */
shape_t usp_x86_64_reduce(const struct dwarf_row *row, uint64_t pc, bool is_exact);

/* Whether the rule is the expression "saved at reg + *offset". */
bool usp_x86_64_is_saved_at(const struct dwarf_rule *rule, unsigned reg, int64_t *offset);
