/* Continuing this thread in an outer frame. */
#pragma once
#include <ucontext.h>

#include "walk/walk.h"

/* Goes on in the walk's frame with these registers. `first` is the context that the walk started
 * from, or null. `shadow` is the address of the frame's word in the shadow stack, or 0. */
_Noreturn void usp_resume(const struct walk *walk, const ucontext_t *first, const uint64_t *values,
                          uint64_t shadow);

/* Loads the registers, and the control words if `fpregs` points to the context's own room. Here and
 * below, `shadow` is the shadow stack's new pointer, or 0. */
_Noreturn void usp_x86_64_jump(const ucontext_t *context, uint64_t shadow);

/* Leaves a signal handler, as if the kernel had made this context. */
_Noreturn void usp_x86_64_sigreturn(const ucontext_t *context, uint64_t shadow);
