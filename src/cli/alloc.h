/* Allocation that ends the command, with a message, when memory runs out. */
#pragma once
#include "cli/message.h"

#include <stddef.h>

#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *array, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *data, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(2) NEVER_NULL;

/* Returns the array with room for at least `needed` elements; it grows by doubling. */
void *xreserve(void *array, size_t *capacity, size_t needed, size_t size) NEVER_NULL;
