/* Code that is known by sight: all that is particular to one C library, linker or runtime. */
#pragma once
#include "x86_64/guess/fetch.h"

uint64_t usp_skip_endbr64(struct code_window *window, uint64_t address);

/* The code that a signal handler returns to. */
bool usp_is_in_restorer(struct code_window *window, uint64_t pc, bool is_exact);

/* The outermost code of a thread, and of a process. */
bool usp_is_in_thread_start(struct code_window *window, uint64_t pc);
bool usp_is_in_entry(struct code_window *window, uint64_t entry, uint64_t pc, bool is_exact);

/* What follows the call by which Go's runtime.mcall enters the scheduler, never to come back. */
bool usp_is_after_scheduler(struct code_window *window, uint64_t pc);

/* Code that both a new thread and its creator run. */
bool usp_is_after_clone(struct code_window *window, uint64_t pc);

/* A retpoline or a return thunk calls a tail of its own, which replaces or drops that call's return
 * address. Only speculation gets to the trap that lies there. */
enum { THUNK_STORE_BYTES = 4, THUNK_DROP_BYTES = 5 }; /* of each tail, before its return */
bool usp_is_speculation_trap(struct code_window *window, uint64_t address);
bool usp_is_thunk_tail(struct code_window *window, uint64_t address);

/* Whether the retpoline at `address` is that by which lld's PLT enters the lazy binder. */
bool usp_is_lazy_retpoline(struct code_window *window, uint64_t address);

/* Go's linker writes FDEs that count what a function adds to rsp, and know of nothing else. No
 * other tool aligns a CIE's data to 4 bytes. */
static inline bool fde_is_from_go(const struct dwarf_fde *fde)
{
    return fde->data_align == -4;
}
