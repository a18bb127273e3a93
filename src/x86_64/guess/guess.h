/* Shapes for code that has no CFI, read off its instructions. Safe anywhere. */
#pragma once
#include "walk/walk.h"

/* The shape at `pc`, which no FDE covers. A return address that follows no call, and is no known
 * trampoline, gives shape_end(UNSPOOL_END_BAD_ADDRESS). For a return address, an RSP or RBP shape
 * must not put rbp's copy below its base register. */
shape_t usp_guess_shape(struct walk *walk, const struct code_info *info, uint64_t pc,
                        bool is_exact);

/* Whether `address` starts the function to which makecontext makes a coroutine return. */
bool usp_guess_is_coroutine_exit(struct walk *walk, uint64_t address);

/* Whether the instruction that ends at `address` can be a call, or its bytes are out of reach. */
bool usp_guess_follows_call(struct walk *walk, uint64_t address);
