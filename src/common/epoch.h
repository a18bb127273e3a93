/* Lets readers use shared data without a lock while a writer retires it: what is retired is
 * destroyed only after every reader that could have seen it has left. No call here waits. */
#pragma once
#include <stdbool.h>

/* Entries may nest. Each costs one atomic operation. */
unsigned usp_epoch_enter(void);
void usp_epoch_leave(unsigned epoch);

/* For one writer at a time. Once it has succeeded twice, every reader who had entered before the
 * first time has left. */
bool usp_epoch_advance(void);

/* For a forked child, where the threads that were inside will never leave. */
void usp_epoch_reset(void);
