/* The symbol and the file at an address of this process. Safe anywhere; the first call for a module
 * is slow. Text is cut to fit and terminated, and is empty after a failure; `size` may be 0. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum describe_result {
    DESCRIBE_OK,
    DESCRIBE_CUT,      /* as DESCRIBE_OK, but the text did not fit */
    DESCRIBE_NO_NAME,  /* a module lies there, but nothing names the address */
    DESCRIBE_NO_MODULE /* generated code, or nothing at all */
};

/* Subtract 1 from a return address first. *start is a run-time address. */
enum describe_result usp_describe_symbol(uint64_t address, char *name, size_t size, uint64_t *start,
                                         uint64_t *symbol_size);

/* The path that the module was loaded from, and the address's offset in that file. */
enum describe_result usp_describe_file(uint64_t address, char *path, size_t size, uint64_t *offset);
