/* Unwind tables of a loaded module that its .eh_frame_hdr does not lead to: an .eh_frame without
 * an index, and the file's .debug_frame. Safe anywhere; the first call for a module is slow. */
#pragma once
#include "local/module_slots.h"
#include "walk/walk.h"

/* `has_hdr` says that .eh_frame has been searched already. It sets the FDE, its bias and its
 * hold. Returns END_NONE, UNSPOOL_END_NO_INFO or UNSPOOL_END_BAD_INFO; or
 * UNSPOOL_END_NO_FILE if memory or a descriptor is lacking for now. */
enum unspool_end usp_local_fde_without_hdr(const struct loaded *module, bool has_hdr,
                                           uint64_t address, struct code_info *info);

/* The index of such a module's .eh_frame, which lasts while `slot` is pinned. Null if there is no
 * slot, or no memory. */
const struct dwarf_index *usp_local_index_without_hdr(struct module_slot *slot,
                                                      const struct loaded *module);
