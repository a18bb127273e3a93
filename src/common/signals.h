/* A handler may leave by siglongjmp from any instruction, and what was held then is never given
 * back. So a slow path that holds memory, a descriptor or a claim keeps signals waiting meanwhile.
 * Safe anywhere. */
#pragma once

/* They nest, and the outermost pair makes a system call each. */
void usp_signals_hold(void);
void usp_signals_release(void);
