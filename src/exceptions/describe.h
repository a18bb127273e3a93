/* The FDEs that an exception may be unwound by. */
#pragma once
#include "local/fde.h"

/* As usp_code_describe, but with libgcc's choice: never from .debug_frame, so that stripping a
 * program changes nothing, and also from registrations that only libgcc has seen. Nothing tells us
 * when those end, so they are provisional. */
enum unspool_end usp_exceptions_describe(uint64_t address, struct code_info *info,
                                         struct code_source *source);

/* Whether a libgcc came with a plugin; if so, it is asked from now on. Another thread may have
 * found it just now. Until a libgcc is found this takes the loader's lock, so it is for an
 * unwinding that would otherwise stop short. */
bool usp_exceptions_find_libgcc(void);

/* libgcc's _Unwind_Find_FDE; and that of the libgcc in any scope, or null. */
typedef const uint8_t *find_fde_fn(uint64_t address, struct dwarf_bases *bases);
HIDDEN find_fde_fn *usp_exceptions_plugin_libgcc(void);

/* The shape that a trace would go by, from the shape cache. It may be a guess. */
shape_t usp_exceptions_traced_shape(uint64_t pc, bool is_exact);

/* For a walk that needs no first frame's registers, and is told each shape. */
extern HIDDEN const struct walk_ops usp_exceptions_ops;
