/* A user may check a program with valgrind's memcheck, ThreadSanitizer or MemorySanitizer, and link
 * the installed library. The sanitizers then see our calls to the C library, but neither our stores
 * nor our atomic operations; memcheck sees loads whose results we never use. Safe anywhere. */
#pragma once
#include <stddef.h>
#include <string.h>

#include "common/compiler.h"

enum { CHECKER_MEMCHECK = 1, CHECKER_THREADS = 2, CHECKER_MEMORY = 4 };

/* Those that are watching. It is 0 until usp_checkers_find has run, which returns it too. */
extern HIDDEN _Atomic unsigned char usp_checkers;
unsigned usp_checkers_find(void);

/* Between these, which nest, those of `checkers` that are watching report nothing of this thread.
 * The first returns the argument for the second. */
unsigned usp_checkers_mute(unsigned checkers);
void usp_checkers_unmute(unsigned muted);

static ALWAYS_INLINE void checkers_leave(const unsigned *muted)
{
    if (unlikely(*muted))
        usp_checkers_unmute(*muted);
}

/* Mutes them to the end of the block. `muted` says which were. */
#define MUTE(checkers)                                                \
    __attribute__((cleanup(checkers_leave), unused)) unsigned muted = \
        unlikely(usp_checkers) ? usp_checkers_mute(checkers) : 0

/* For a public call that may use the C library on our own memory. */
#define MUTE_SANITIZERS() MUTE(CHECKER_THREADS | CHECKER_MEMORY)

void usp_checkers_note_result(const void *bytes, size_t size);

/* Says that we have filled these bytes for the program. Both accept null. */
static ALWAYS_INLINE void note_result(const void *bytes, size_t size)
{
    if (unlikely(usp_checkers))
        usp_checkers_note_result(bytes, size);
}

static inline void note_text(const char *text)
{
    if (unlikely(usp_checkers) && text)
        usp_checkers_note_result(text, strlen(text) + 1);
}
