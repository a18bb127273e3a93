/* Continuing this thread in an outer frame. The machine that we run on provides it. */
#pragma once
#include "walk/walk.h"

/* Goes on in the walk's frame with these registers. `first` is the ucontext_t that the walk started
 * from, or null; with `is_copy`, it must not be taken for part of a signal's frame. `shadow` is the
 * address of the frame's word in the shadow stack, or 0. */
_Noreturn void usp_resume(const struct walk *walk, const void *first, bool is_copy,
                          const uint64_t *values, uint64_t shadow);
