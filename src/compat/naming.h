/* Names of procedures and files. */
#pragma once
#include "compat/client/dyn_info.h"

/* get_proc_name for an entry of UNW_INFO_FORMAT_DYNAMIC. */
int usp_naming_procedure(struct client *client, const struct dyn_info *dynamic, uint64_t ip,
                         char *name, size_t size, unw_word_t *offset);
