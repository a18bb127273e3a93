/* The FDEs of this process, with those of the modules that only the client knows. Safe anywhere. */
#pragma once
#include "compat/client/dyn_info.h"

extern HIDDEN struct finder usp_self_finder;

extern HIDDEN struct self_settings {
    _Atomic bool may_be_customised; /* the accessors were handed out, or `iterate` was set */
    _Atomic unw_iterate_phdr_func_t iterate;
} usp_self_settings;

/* The FDE at `address` in the modules that `iterate` lists. */
bool usp_self_iterate(uint64_t address, struct dwarf_fde *fde);
