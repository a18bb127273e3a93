/* The assembler macros of the machine that we run on, and the notes that its objects need. */
#if defined(__x86_64__)
#include "x86_64/entry.h"
#elif defined(__aarch64__)
#include "aarch64/entry.h"
#endif
