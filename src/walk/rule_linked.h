/* A brief's rule on a linked machine. rule_pushed.h has the same functions, and describes them.
 *
 *    15    14       13       12    11   8  7    0
 *   +---+--------+---------+------+------+------+
 *   | 0 | called |   top   | save | near | size |   sp-based
 *   +---+--------+---------+------+------+------+
 *   | 1 | called | guessed |  1   |  0   | size |   fp-based
 *   | 1 | called |    1    |  0   | near | size |   sp-based by a guess; it saves fp
 *   | 1 | called |    0    |  0   | what | size |   the root, a signal frame or a leaf
 *   +---+--------+---------+------+------+------+
 *
 * The size leads from the base to the caller's sp, in steps of 16 bytes. Compilers put the return
 * address near one end of a frame: that many words from its bottom, or from its top. */
#pragma once
#include "walk/shape.h"

typedef int16_t rule_t;

enum {
    RULE_SIZE = 0xff,
    RULE_NEAR_SHIFT = 8,
    RULE_NEAR_MAX = 15,
    RULE_SAVE = 0x1000,
    RULE_TOP = 0x2000,
    RULE_FP = 0x1000,
    RULE_GUESSED = 0x2000,
    RULE_CALLED = 0x4000,
    RULE_OTHER = INT16_MIN,
    RULE_ROOT = RULE_OTHER,
    RULE_SIGNAL = RULE_OTHER | 1 << RULE_NEAR_SHIFT,
    RULE_LEAF = RULE_OTHER | 2 << RULE_NEAR_SHIFT,
};

static inline uint64_t rule_size(uint64_t rule)
{
    return 16 * (rule & RULE_SIZE);
}

static inline uint64_t rule_save(uint64_t rule)
{
    return !!(rule & RULE_SAVE);
}

static inline uint64_t rule_gap(uint64_t rule)
{
    uint64_t near = 8 * (rule >> RULE_NEAR_SHIFT & RULE_NEAR_MAX);
    return rule & RULE_TOP ? near : rule_size(rule) - 8 - near;
}

static inline uint64_t rule_framed_gap(uint64_t rule)
{
    return rule_size(rule) - 16;
}

static inline bool rule_is_for_exact_alone(rule_t rule)
{
    return (rule & ~(RULE_CALLED | RULE_SIZE)) == RULE_LEAF;
}

static inline rule_t rule_sized(int rule, uint64_t size)
{
    return (rule_t)(size == rule_size(size / 16) ? rule | (int)size / 16 : 0);
}

static inline rule_t rule_of(shape_t shape)
{
    int slot = (int)shape_slot(shape, true) / 8, gap = (int)shape_gap(shape, true) / 8;
    uint64_t size = 8ULL * (slot + 1 + gap);
    unsigned save = shape_depth(shape, SAVE_FP);
    int guessed = shape & SHAPE_GUESSED ? RULE_GUESSED : 0, rule = 0;
    if (shape_kind(shape) == SHAPE_FP) {
        rule = slot == 1 && save == 1 ? RULE_OTHER | RULE_FP | guessed : 0;
    } else if (shape_kind(shape) == SHAPE_SP && guessed) {
        rule =
            slot <= RULE_NEAR_MAX && save == 1 ? RULE_OTHER | guessed | slot << RULE_NEAR_SHIFT : 0;
    } else if (shape_kind(shape) == SHAPE_SP && save <= 1 && MIN(slot, gap) <= RULE_NEAR_MAX) {
        return rule_sized((save ? RULE_SAVE : 0) | (gap < slot ? RULE_TOP : 0) |
                              MIN(slot, gap) << RULE_NEAR_SHIFT,
                          size);
    } else if (shape_kind(shape) == SHAPE_LEAF && !guessed) {
        return rule_sized(RULE_LEAF, shape_offset(shape));
    } else if (shape_kind(shape) == SHAPE_SIGNAL) {
        return RULE_SIGNAL;
    } else if (shape_is_root(shape)) {
        return RULE_ROOT;
    }
    return (rule_t)(rule ? rule_sized(rule, size) : 0);
}

static inline shape_t rule_shape(rule_t rule)
{
    shape_t guessed = rule < 0 && rule & RULE_GUESSED ? SHAPE_GUESSED : 0;
    if (rule < 0 && rule & RULE_FP)
        return shape_linked(SHAPE_FP, 8, rule_framed_gap(rule)) | shape_saving(SAVE_FP, 1) |
               guessed;
    if (rule > 0 || guessed) {
        uint64_t plain = guessed ? (rule & ~RULE_TOP) | RULE_SAVE : rule, gap = rule_gap(plain);
        return shape_linked(SHAPE_SP, rule_size(plain) - 8 - gap, gap) |
               shape_saving(SAVE_FP, rule_save(plain)) | guessed;
    }
    if (rule_is_for_exact_alone(rule))
        return shape_make(SHAPE_LEAF, rule_size(rule));
    return (rule & ~RULE_CALLED) == RULE_SIGNAL ? shape_make(SHAPE_SIGNAL, 0)
                                                : shape_end(UNSPOOL_END_ROOT);
}
