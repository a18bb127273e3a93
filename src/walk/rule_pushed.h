/* A brief's rule, where a call pushes its return address.
 *
 *    15    14       13        12     11     3  2    0
 *   +---+--------+-------------------------+--------+
 *   | 0 | called |     size, in words      |  save  |   sp-based
 *   +---+--------+---------+------+--------+--------+
 *   | 1 | called | guessed |  fp  |  size  |  save  |   all others
 *   +---+--------+---------+------+--------+--------+
 *
 * The size leads from sp to the caller's sp, and the save is the shape's SAVE_FP. */
#pragma once
#include "walk/shape.h"

typedef int16_t rule_t;

enum {
    RULE_SAVE = 7,
    RULE_SIZE = 0x3ff8,
    RULE_GUESSED_SIZE = 0xff8,
    RULE_FP = 0x1000,
    RULE_GUESSED = 0x2000,
    RULE_CALLED = 0x4000, /* the address has been found fit to follow a guessed frame */
    RULE_OTHER = INT16_MIN,
    RULE_ROOT = RULE_OTHER,
    RULE_SIGNAL = RULE_OTHER | 8,
};

/* 0 if the shape has no rule. Its owner is ignored. */
static inline rule_t rule_of(shape_t shape)
{
    uint64_t size = shape_offset(shape) + 8ULL;
    int save = (int)shape_depth(shape, SAVE_FP);
    int other = shape & SHAPE_GUESSED ? RULE_OTHER | RULE_GUESSED : 0;
    if (shape_kind(shape) == SHAPE_SP)
        return (rule_t)(size & ~(other ? RULE_GUESSED_SIZE : RULE_SIZE) ? 0 : other | size | save);
    if (shape_kind(shape) == SHAPE_FP)
        return (rule_t)(shape & SHAPE_ODD_FP || save != 1 ? 0
                                                          : RULE_OTHER | other | RULE_FP | save);
    if (shape_is_root(shape))
        return RULE_ROOT;
    return shape_kind(shape) == SHAPE_SIGNAL && !other ? RULE_SIGNAL : 0;
}

/* The shape that a rule came from, with no save but fp's. */
static inline shape_t rule_shape(rule_t rule)
{
    shape_t save = shape_saving(SAVE_FP, rule & RULE_SAVE);
    if (rule > 0)
        return shape_make(SHAPE_SP, (rule & RULE_SIZE) - 8) | save;
    shape_t guessed = rule & RULE_GUESSED ? SHAPE_GUESSED : 0;
    if (rule & RULE_FP)
        return shape_make(SHAPE_FP, 8) | save | guessed;
    if (guessed)
        return shape_make(SHAPE_SP, (rule & RULE_GUESSED_SIZE) - 8) | save | guessed;
    return rule & RULE_SIZE ? shape_make(SHAPE_SIGNAL, 0) : shape_end(UNSPOOL_END_ROOT);
}

/* These take a rule, or a brief that holds one. The first three are for an sp-based frame. */
static inline uint64_t rule_size(uint64_t rule)
{
    return rule & RULE_SIZE;
}

static inline uint64_t rule_save(uint64_t rule)
{
    return rule & RULE_SAVE;
}

static inline uint64_t rule_gap(uint64_t rule)
{
    (void)rule;
    return 0;
}

static inline uint64_t rule_framed_gap(uint64_t rule)
{
    (void)rule;
    return 0;
}

/* In an epilogue fp's copy lies under sp, where a stride must not load it. */
static inline bool rule_is_for_exact_alone(rule_t rule)
{
    return rule > 0 && 8 * (rule & RULE_SAVE) >= (rule & RULE_SIZE);
}
