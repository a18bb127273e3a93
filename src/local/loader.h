/* Which module the loader has put at an address of this process. Safe anywhere, but for the list.
 */
#pragma once
#include "local/phdrs.h"

/* Notes the modules that the program started with, which the loader never unloads. It takes the
 * loader's lock, so it is for a constructor. Before it has run, look-ups are only slower. */
void usp_loader_list_permanent(void);

/* Nothing pins a module that is not permanent: it stays only while a live frame is in it. */
bool usp_loader_find(uint64_t address, struct loaded *module);

/* The start of the first page of the module at `address`, or 0. For a module that is not
 * permanent, this is much quicker than usp_loader_find. */
uint64_t usp_loader_base(uint64_t address);

/* While this is set, the calling thread's look-ups survive a ruined heap, and cost system calls.
 * Returns the former setting. */
bool usp_loader_distrust_heap(bool is_distrusted);
