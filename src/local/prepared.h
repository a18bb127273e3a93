/* The rule tables of this process's modules, which unspool_prepare builds. */
#pragma once
#include "walk/rule_table.h"

/* How many places have ever held a table. */
extern HIDDEN _Atomic uint32_t usp_prepared_used;

/* What every look-up reads first. */
extern HIDDEN const void *usp_prepared_places;

/* As unspool_prepare. */
int usp_prepared_build(void);

/* The calls below are safe anywhere. */

/* The shape at `pc`, with no save but fp's. It has an owner if its module can be unloaded. */
bool usp_prepared_shape(uint64_t pc, bool is_exact, shape_t *shape);

/* Starts the loads that look-ups would wait for, for the words from `sp` to `end` that point into
 * the module of `pc` and have no brief in `near`. */
void usp_prepared_prefetch(uint64_t pc, uint64_t sp, uint64_t end, _Atomic brief_t *near);

/* No table that was begun before this is used again. */
void usp_prepared_forget(void);

size_t usp_prepared_bytes(void);
