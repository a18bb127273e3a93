/* This process's shape cache, and the proof that a cached shape still fits the code. */
#pragma once
#include "walk/walk.h"

extern HIDDEN struct wordmap usp_local_cache;

/* The shape at `pc`. `confirmed` holds the OWNERS_REMEMBERED owners that this walk has confirmed.
 */
shape_t usp_shapes_get(uint16_t *confirmed, uint64_t pc, bool is_exact);

/* The same for an address that the cache lacks. */
shape_t usp_shapes_learn(uint64_t pc, bool is_exact);

/* A confirm_fn. It is false for an owner whose shapes must be confirmed one by one. */
bool usp_shapes_confirm(unsigned owner, uint64_t address);
