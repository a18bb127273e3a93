/* The three ways to take a local trace. Link with compile_both; or define NATIVE_ONLY, which leaves
 * the first alone, and link with compile_native. */
#pragma once
#include <unspool.h>

#ifndef NATIVE_ONLY
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

enum { ENTRY_NATIVE, ENTRY_BACKTRACE, ENTRY_STEP };

#ifdef NATIVE_ONLY
enum { ENTRY_COUNT = 1 };
#else
enum { ENTRY_COUNT = 3 };
#endif

static inline const char *entry_name(int entry)
{
    static const char *const names[] = {"unspool_backtrace", "unw_backtrace", "unw_step"};
    return names[entry];
}

#ifdef NATIVE_ONLY

#define entry_trace(entry, ips, max) ((void)(entry), unspool_backtrace(ips, max))

#else

/* Lists the frames from `cursor`'s on. *status is unw_step's last result: positive if `ips` filled.
 */
static inline int entry_walk(unw_cursor_t *cursor, void **ips, int max, int *status)
{
    int count = 0;
    for (*status = 1; count<max && * status> 0; *status = unw_step(cursor)) {
        unw_word_t ip = 0;
        unw_get_reg(cursor, UNW_REG_IP, &ip);
        ips[count++] = (void *)ip;
    }
    return count;
}

/* Its own frame is left out. Apart, so that the other entries do not pay its 2 KiB of stack. */
static __attribute__((noinline, unused)) int entry_step_loop(void **ips, int max)
{
    unw_context_t context;
    unw_cursor_t cursor;
    int status;
    unw_getcontext(&context);
    if (unw_init_local(&cursor, &context) < 0 || unw_step(&cursor) <= 0)
        return 0;
    return entry_walk(&cursor, ips, max, &status);
}

/* As backtrace(3): ips[0] lies in the function that uses this, which must not end with it. */
#define entry_trace(entry, ips, max)                            \
    ((entry) == ENTRY_NATIVE      ? unspool_backtrace(ips, max) \
     : (entry) == ENTRY_BACKTRACE ? unw_backtrace(ips, max)     \
                                  : entry_step_loop(ips, max))

#endif

/* Empties the cache behind that entry; each library has its own. */
static inline void entry_flush(int entry)
{
    if (entry == ENTRY_NATIVE)
        unspool_flush();
#ifndef NATIVE_ONLY
    else
        unw_flush_cache(unw_local_addr_space, 0, 0);
#endif
}
