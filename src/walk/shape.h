/* A frame's shape: one word that says how to get from the frame to its caller. It depends on the
 * code address and its module alone, never on one walk's values, so it can be cached.
 *
 *    63     55   54      53    52  50 49          32 31             0
 *   +---------+-----+---------+------+--------------+----------------+
 *   |  owner  | odd | guessed | kind | saves: 6 x 3 |     offset     |
 *   +---------+-----+---------+------+--------------+----------------+
 *   '------------ the tag -----------'
 *
 *                  |  the caller's frame  |
 *   caller's sp -> +----------------------+
 *                  |  return address      | <- the slot: sp + offset, or fp + offset
 *                  |  saved registers     |    a save of n lies n words below the slot
 *                  |  ...                 |
 *            sp -> +----------------------+
 */
#pragma once
#include <stdbool.h>

#include "common/end.h"

typedef uint64_t shape_t;

enum shape_kind {
    SHAPE_SP,        /* the slot is at sp + offset */
    SHAPE_FP,        /* the slot is at fp + offset */
    SHAPE_SPECIAL_1, /* two kinds that each machine defines; compilers lay such frames out */
    SHAPE_SPECIAL_2,
    SHAPE_SIGNAL,  /* sp leads to the kernel's ucontext_t */
    SHAPE_END,     /* the walk ends here; the offset is the reason */
    SHAPE_GENERAL, /* the interpreter must run each time */
    SHAPE_UNSURE,  /* a guess that depends on the frame's values; each machine defines the offset */
};

/* The 3-bit fields of saves, for the registers that struct arch lists; 0 means not saved. */
enum { SAVE_FP, SAVE_COUNT = 6, SAVE_DEPTH_MAX = 7 };

enum { SHAPE_SAVES_SHIFT = 32, SHAPE_KIND_SHIFT = 50, SHAPE_OWNER_SHIFT = 55, SHAPE_OWNERS = 512 };

#define SHAPE_SAVES (((1ULL << 3 * SAVE_COUNT) - 1) << SHAPE_SAVES_SHIFT)
#define SHAPE_GUESSED (1ULL << 53)
/* An fp-based frame whose return address is not at fp + 8; the fast trace assumes that it is. */
#define SHAPE_ODD_FP (1ULL << 54)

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

/* ---- On a linked machine, a function stores its return address where it likes, or not at all.
 * ----
 *
 *    49  47    46        45      44   35 34 32 31      16 15       0
 *   +-----+---------+----------+-------+-----+----------+----------+
 *   |     | partial | downward | saves | fp  | gap / 8  | slot / 8 |
 *   +-----+---------+----------+-------+-----+----------+----------+
 *
 *   caller's sp -> +------------------+
 *                  |  the gap         |    `saves` has a bit for each register after fp. The nth
 * lies |  return address  | <- n words above the slot; if downward, they are packed |  saved fp |
 * under the caller's sp. A partial shape lacks some saves.
 */
enum {
    LINKED_SLOT_BITS = 16,
    LINKED_SLOT_LIMIT = 8 << LINKED_SLOT_BITS,
    LINKED_GAP_LIMIT = 8 << (32 - LINKED_SLOT_BITS),
    LINKED_SAVES_SHIFT = 35,
    LINKED_SAVES = 10,
};

#define SHAPE_DOWNWARD (1ULL << 45)
#define SHAPE_PARTIAL (1ULL << 46)
/* The return address is still in its register, and the offset is the frame's size. */
#define SHAPE_LEAF SHAPE_SPECIAL_1

static inline shape_t shape_linked(enum shape_kind kind, uint32_t slot, uint32_t gap)
{
    return (shape_make(kind, slot) ^ slot) | gap / 8 << LINKED_SLOT_BITS | slot / 8;
}

/* Of an sp- or fp-based shape: from the base to the slot. */
static inline uint32_t shape_slot(shape_t shape, bool is_linked)
{
    return is_linked ? shape_offset(shape) * 8 % LINKED_SLOT_LIMIT : shape_offset(shape);
}

/* Of such a shape: the bytes between the return address and the caller's sp. */
static inline uint32_t shape_gap(shape_t shape, bool is_linked)
{
    return is_linked ? (shape_offset(shape) >> LINKED_SLOT_BITS) * 8 : 0;
}

static inline unsigned shape_linked_saves(shape_t shape)
{
    return (shape >> LINKED_SAVES_SHIFT) % (1 << LINKED_SAVES);
}

static inline bool shape_is_leaf(shape_t shape, bool is_linked)
{
    return is_linked && shape_kind(shape) == SHAPE_LEAF;
}

static inline bool shape_is_partial(shape_t shape, bool is_linked)
{
    return is_linked && shape & SHAPE_PARTIAL;
}

/* A guess that goes by the frame record alone does not know the gap. */
static inline bool shape_lacks_size(shape_t shape, bool is_linked)
{
    return is_linked && shape & SHAPE_GUESSED && shape_kind(shape) == SHAPE_FP &&
           !shape_gap(shape, true);
}

/* ---- Owners and tests ---- */

/* What must be confirmed before the shape is believed. Only the local cache uses owners. */
static inline unsigned shape_owner(shape_t shape)
{
    return shape >> SHAPE_OWNER_SHIFT;
}

static inline shape_t shape_owned_by(shape_t shape, unsigned owner)
{
    return (shape & ~(UINT64_MAX << SHAPE_OWNER_SHIFT)) | (shape_t)owner << SHAPE_OWNER_SHIFT;
}

/* Whether, its owner aside, the shape is an sp-based frame or a standard fp-based one. */
static inline bool shape_is_plain(shape_t shape)
{
    return (shape >> SHAPE_KIND_SHIFT & 0x1f) <= SHAPE_FP;
}

static inline bool shape_is_root(shape_t shape)
{
    return shape_kind(shape) == SHAPE_END && shape_offset(shape) == UNSPOOL_END_ROOT;
}

static inline bool shape_is_bad_address(shape_t shape)
{
    return shape_kind(shape) == SHAPE_END && shape_offset(shape) == UNSPOOL_END_BAD_ADDRESS;
}

/* Whether two shapes find the return address in the same way. */
static inline bool shapes_agree(shape_t a, shape_t b)
{
    return shape_kind(a) == shape_kind(b) && shape_offset(a) == shape_offset(b);
}

/* ---- Keys of a shape cache, which is a struct wordmap ---- */

/* A return address is its own key. Null and addresses near this limit or above are not cached. */
#define CACHE_ADDRESS_LIMIT (1ULL << SHAPE_KIND_SHIFT)
#define CACHE_KEY_EXACT (CACHE_ADDRESS_LIMIT << 1)
/* Marks a second record for the same address, whose value is not a shape. */
#define CACHE_KEY_EXTRA CACHE_ADDRESS_LIMIT

static inline bool cache_admits(uint64_t address)
{
    return !((address - 1) >> (SHAPE_KIND_SHIFT - 1));
}

static inline uint64_t cache_key(uint64_t address, bool is_exact)
{
    return is_exact ? address | CACHE_KEY_EXACT : address;
}
