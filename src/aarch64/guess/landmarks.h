/* Code that is known instruction for instruction. */
#pragma once
#include "aarch64/guess/infer.h"

/* The trampoline that a signal's handler returns to: the vDSO's, musl's or an emulator's. */
bool usp_aarch64_is_in_restorer(struct code_window *window, uint64_t pc, bool is_exact);

/* unw_getcontext is a macro, and the address after it is taken for a return address. */
bool usp_aarch64_follows_getcontext(struct code_window *window, uint64_t address);

/* The start of a program, of the loader or of one of musl's threads. */
bool usp_aarch64_is_in_start(struct code_window *window, uint64_t entry, uint64_t pc,
                             bool is_exact);

/* The shape at an exact `pc` in a PLT. */
bool usp_aarch64_is_in_plt(struct code_window *window, uint64_t pc, shape_t *shape);
