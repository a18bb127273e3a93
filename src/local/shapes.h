/* This process's shape cache, and the proof that a cached shape still fits the code. */
#pragma once
#include "walk/walk.h"

extern HIDDEN struct wordmap usp_local_cache;

/* The shape at `pc`. `confirmed` holds the OWNERS_REMEMBERED owners that this walk has confirmed.
 */
shape_t usp_shapes_get(uint16_t *confirmed, uint64_t pc, bool is_exact);

/* The shape at an address that the cache lacks. */
shape_t usp_shapes_learn(uint64_t pc, bool is_exact);

/* The `confirm` of a local stride. It is false for an owner whose shapes are confirmed singly. */
bool usp_shapes_confirm(unsigned owner, uint64_t address);
