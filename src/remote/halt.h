/* Stopping one thread of another process for a moment, so that it cannot tell. If we are killed
 * meanwhile, the kernel lets it go on, and it still gets the signal that it was about to. */
#pragma once
#include "remote/task.h"
#include "walk/arch.h"

/* Runs in a thread of its own. The snapshot has all registers, and no stack. */
typedef void halted_fn(void *arg, const struct unspool_state *snapshot);

/* Stops the thread, calls `visit`, and lets it go on. `options` and the errors are those of
 * unspool_space_capture. */
int usp_halt(const struct arch *arch, struct task *task, unsigned options, halted_fn *visit,
             void *arg);
