/* The FDEs of generated code. Look-ups are safe anywhere and never wait for a writer. */
#pragma once
#include <stdatomic.h>

#include "dwarf/fde.h"

/* Finds the FDE in force at `address`. Its spans stay readable for ever, but hold that FDE only
 * while usp_jit_is_current(*ticket): check after using them. A ticket is never 0. */
bool usp_jit_find(uint64_t address, struct dwarf_fde *fde, uint64_t *ticket);

/* Whether that FDE has been neither removed nor superseded. Any value may be passed. */
bool usp_jit_is_current(uint64_t ticket);

/* Each count moves on after its change, and before the call that made it returns. */
extern HIDDEN struct jit_changes {
    _Atomic uint64_t additions, removals;
} usp_jit_changes;

/* The calls below lock, but do not call malloc. They return 0 or a negated errno value, and one
 * that fails changes nothing. FDEs are copied, and each supersedes the older ones that it overlaps.
 * A registration is named by its source and an address, and replaces one of the same name. */
enum jit_source { JIT_NATIVE, JIT_LIBGCC, JIT_LIBUNWIND };

/* Registers the records from `eh_frame`, its name, up to `size` bytes or a zero length word. */
int usp_jit_add_frames(enum jit_source source, const void *eh_frame, size_t size,
                       struct dwarf_bases bases);

/* Registers the FDEs that a table in the style of .eh_frame_hdr lists: `count` pairs of int32_t,
 * whose second is an FDE's address minus `base`. The first is ignored, as each FDE says where its
 * code is; so this serves libunwind's TABLE, REMOTE_TABLE and IP_OFFSET formats alike. */
int usp_jit_add_table(enum jit_source source, const void *name, uint64_t base, uint64_t table,
                      size_t count);

int usp_jit_remove(enum jit_source source, const void *name);
