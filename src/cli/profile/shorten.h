/* A function's own name, for where there is no room for the whole. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* A new string without return type, template arguments or parameters. A name that was not
 * demangled may be a JIT's free text, so it loses only what is plainly a list of types. A name that
 * is not understood comes back whole. */
char *short_name(const char *name, bool is_demangled);

/* How many leading bytes of a short name are namespaces, classes or packages. */
size_t scope_length(const char *name);
