/* How traces have ended at words that are no return addresses. Reading a function's instructions
 * costs as much as a hundred frames, and a runtime's fibers all end at the same null. Safe
 * anywhere.
 */
#pragma once
#include "local/briefs.h"

/* Keeps the verdict that the stride's walk came to, if any. */
void usp_verdicts_note(const struct stride *stride);

/* How a trace ends at the frame where its stride has stopped; END_NONE if a walk must decide.
 * `first` is the start of its buffer. */
enum unspool_end usp_verdicts_recall(const struct stride *stride, const uint64_t *first);
