/* This process's shape cache, and the proof that a cached shape still fits the code. */
#pragma once
#include "walk/walk.h"

extern HIDDEN struct wordmap usp_local_cache;

/* Owners from 1 to OWNER_MODULE_MAX are modules with a build-id, confirmed once a walk. The others
 * are confirmed at each frame, the first three by a second record. */
enum {
    OWNER_FDE = SHAPE_OWNERS - 5, /* the FDE's bytes are where they were, and unchanged */
    OWNER_JIT,                    /* the registration is still in force */
    OWNER_CODE,   /* as the next, and the instructions that were read are unchanged */
    OWNER_NOBODY, /* the address is still in no module and unregistered */
    OWNER_UNKEPT, /* nothing can confirm the shape, so it is never cached */
    OWNER_MODULE_MAX = OWNER_FDE - 1,
};

/* Whether the shape has no owner, or one that is among those that this walk has confirmed. */
static inline bool shapes_is_confirmed(const uint16_t *confirmed, shape_t shape)
{
    unsigned owner = shape_owner(shape);
    return !owner || confirmed[owner % OWNERS_REMEMBERED] == owner;
}

/* The shape at `pc`, with its owner. `confirmed` holds the OWNERS_REMEMBERED owners that this walk
 * has confirmed. */
shape_t usp_shapes_get(uint16_t *confirmed, uint64_t pc, bool is_exact);

/* The same at a return address, with no look in the cache. A permanent module's shape that has a
 * rule is not cached either. */
shape_t usp_shapes_learn_for_brief(uint64_t pc);

/* A small cache of facts about code. Each is a hash that includes the state in which it holds. */
void usp_shapes_vouch(uint64_t fact);
bool usp_shapes_is_vouched(uint64_t fact);

/* As usp_walk_is_plausible_caller. */
bool usp_shapes_is_plausible_caller(uint64_t pc);
