/* A live process as an address space. Errors are negated errno or UNSPOOL_E values. */
#pragma once
#include "remote/space.h"

/* Replaces the space's mappings with those that the process has now, and makes the space read its
 * memory. `pid` may name any thread. Modules are kept by identity, so doing it again costs a
 * read of the maps and a stat for each module. On failure the space is unchanged. */
int usp_process_load(struct unspool_space *space, int pid);

/* As unspool_space_refresh, for a space that has been loaded. */
int usp_process_refresh(struct unspool_space *space);

/* Makes a loaded space read memory through another thread of its process. */
void usp_process_use_thread(struct unspool_space *space, int tid);

/* Copies as many leading bytes as can be read, and returns how many. It tries process_vm_readv,
 * then /proc/PID/mem, then PTRACE_PEEKDATA, which works only for the thread that is the tracer. */
size_t usp_process_read(int pid, uint64_t address, void *buffer, size_t size);
