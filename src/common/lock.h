/* The library's mutexes. fork takes them all, so a child never inherits one from a thread that it
 * does not have. */
#pragma once
#include <stdbool.h>

enum { MODULE_LOCKS = 16 };

/* In the order in which they may be taken. */
enum lock {
    LOCK_PREPARED,  /* the rule tables of this process */
    LOCK_DYN_INFO,  /* libunwind's list of generated code */
    LOCK_JIT,       /* the registered FDEs */
    LOCK_ANNOUNCED, /* what other processes have announced to debuggers */
    LOCK_MODULE,    /* plus a number below MODULE_LOCKS: one remote module's data */
    LOCK_MODULES = LOCK_MODULE + MODULE_LOCKS, /* the table of remote modules */
    LOCK_FILES,                                /* the table of pinned files */
    LOCK_COUNT
};

/* They leave errno alone. */
void usp_lock(enum lock lock);
bool usp_try_lock(enum lock lock);
void usp_unlock(enum lock lock);
