/* A libunwind client's accessors as an address space. The walk's `space` is a struct client. */
#pragma once
#include "compat/client/client.h"

extern HIDDEN const struct walk_ops usp_accessors_ops;

/* Members of that table, for spaces that replace the others. */
enum unspool_end usp_accessors_read(struct walk *walk, uint64_t address, uint64_t *word);
enum unspool_end usp_accessors_read_origin(struct walk *walk, unsigned reg, uint64_t *value);
