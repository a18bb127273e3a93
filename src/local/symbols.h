/* The symbol and the file at an address of this process. Safe anywhere; the first call for a module
 * is slow. Text is cut to fit and terminated, and is empty after a failure; `size` may be 0. */
#pragma once
#include "local/module_slots.h"

enum name_result {
    NAME_FOUND,
    NAME_CUT,      /* as NAME_FOUND, but the text did not fit */
    NAME_UNKNOWN,  /* a module lies there, but nothing names the address */
    NAME_NO_MODULE /* generated code, or nothing at all */
};

/* Subtract 1 from a return address first. *start is a run-time address. */
enum name_result usp_local_symbol(uint64_t address, char *name, size_t size, uint64_t *start,
                                  uint64_t *symbol_size);

/* The path that the module was loaded from, and the address's offset in that file. */
enum name_result usp_local_path(uint64_t address, char *path, size_t size, uint64_t *offset);

/* The module's symbols, which last until *slot is unpinned; or null, with nothing pinned. */
const struct symbol_index *usp_local_pin_symbols(const struct loaded *module,
                                                 struct module_slot **slot);
