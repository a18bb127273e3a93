/* The kernel leaves NT_FILE out of a core if it would be too large. The auxiliary vector and the
 * loader's list still say what was loaded. */
#pragma once
#include "remote/corefile.h"

/* Fills in the files of a core that has none, and that lies at `path`. Returns 0 or -ENOMEM. */
int usp_core_links_list(struct core *core, const char *path);
