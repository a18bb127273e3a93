/* This process as a libunwind address space. Local cursors do not need its accessors, but clients
 * call them, wrap them and replace them. Safe anywhere. */
#pragma once
#include "compat/client/dyn_info.h"
#include "compat/exports.h"

extern HIDDEN struct unw_addr_space usp_self_space;
extern HIDDEN struct finder usp_self_finder;

extern HIDDEN struct self_settings {
    _Atomic bool may_be_customised; /* the accessors were handed out, or `iterate` was set */
    _Atomic unw_iterate_phdr_func_t iterate;
} usp_self_settings;

/* Whether the client has replaced an accessor that a step would use. */
bool usp_self_is_overridden(void);

/* The FDE at `address` in the modules that `iterate` lists. */
bool usp_self_iterate(uint64_t address, struct dwarf_fde *fde);

int usp_self_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *arg);
