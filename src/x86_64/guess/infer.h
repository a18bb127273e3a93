/* Two ways to read a frame's shape off the code around `pc`. */
#pragma once
#include "x86_64/guess/code_window.h"

/* Code does not say which calls return, or where a computed jump goes. */
enum confidence { INFERRED_NOTHING, INFERRED_POSSIBLE, INFERRED_LIKELY, INFERRED_SURE };

/* Follows the code from `pc` to a return or a tail call. */
enum confidence usp_infer_ahead(struct code_window *window, uint64_t pc, bool is_exact,
                                shape_t *shape);

/* Looks for the prologue that leads to `pc`. This serves code that never returns. */
enum confidence usp_infer_behind(struct code_window *window, uint64_t pc, bool is_exact,
                                 shape_t *shape);
