/* Lets walks use a module's tables without a lock, while the memory cap may drop them: what is
 * retired is destroyed only after every walk that could have seen it has left. Nobody waits. */
#pragma once
#include <stdbool.h>

/* Entries may nest. Each costs one atomic operation. Leaving also enforces the memory cap. */
unsigned usp_epoch_enter(void);
void usp_epoch_leave(unsigned epoch);

/* For the registry, under its lock. Once this has succeeded twice, everybody who had entered
 * before the first time has left. */
bool usp_epoch_advance(void);

/* In a forked child, where the threads that were inside will never leave. */
void usp_epoch_reset(void);
