/* What context.S and C share. */
#pragma once

#define CONTEXT_GREGS 40
#define CONTEXT_FPREGS 224
#define CONTEXT_FPU 424 /* the context's own room for floating-point state */
#define FPU_MXCSR 24

#ifndef __ASSEMBLER__
#include <ucontext.h>

/* Loads the registers, and the control words if `fpregs` points to the context's own room. */
_Noreturn void usp_compat_jump(const ucontext_t *context);

/* Leaves a signal handler, as if the kernel had made this context. */
_Noreturn void usp_compat_sigreturn(const ucontext_t *context);
#endif
