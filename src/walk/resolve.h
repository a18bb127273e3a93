/* The miss path: from an address to its shape, by CFI or else by a guess. */
#pragma once
#include "walk/walk.h"

/* Calls the space's `describe`, and its `read_code` if need be. A failure is a SHAPE_END. The
 * result may be cached for as long as the code at `pc` stays the same. */
shape_t usp_resolve(struct walk *walk, uint64_t pc, bool is_exact);

/* As usp_resolve, after the caller's own `describe` of pc - !is_exact gave `found` and `info`. */
shape_t usp_resolve_described(struct walk *walk, uint64_t pc, bool is_exact, enum unspool_end found,
                              const struct code_info *info);
