/* This process as a libunwind address space. Local cursors do not need its accessors, but clients
 * call them, wrap them and replace them. Safe anywhere. */
#pragma once
#include "compat/cursor.h"

extern HIDDEN struct unw_addr_space usp_self_space;

/* Starts a cursor at the first frame of this thread. */
int usp_self_start(struct cursor *cursor, unw_context_t *context, bool is_exact);
