/* What usp_resume needs of jump.S. */
#pragma once
#include <ucontext.h>

#include "walk/resume.h"

/* Loads the registers, and the control words if `fpregs` points to the context's own room. Here and
 * below, `shadow` is the shadow stack's new pointer, or 0. */
_Noreturn void usp_x86_64_jump(const ucontext_t *context, uint64_t shadow);

/* Leaves a signal handler, as if the kernel had made this context. */
_Noreturn void usp_x86_64_sigreturn(const ucontext_t *context, uint64_t shadow);
