/* Lets walks use a module's tables without a lock, while the memory cap may drop them: what is
 * retired is destroyed only after every walk that could have seen it has left. Nobody waits. */
#pragma once

/* Entries may nest. Each costs one atomic operation. */
unsigned usp_grace_enter(void);
void usp_grace_leave(unsigned ticket);
