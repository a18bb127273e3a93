#include "common/checkers.h"

#include "common/host.h"

/* A sanitizer's run-time library defines its own. */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void __tsan_ignore_thread_begin(void), __tsan_ignore_thread_end(void);
IF_PRESENT void __msan_scoped_disable_interceptor_checks(void);
IF_PRESENT void __msan_scoped_enable_interceptor_checks(void);
IF_PRESENT void __msan_unpoison(const volatile void *bytes, size_t size);

enum { VALGRIND_IS_RUNNING = 0x1001, VALGRIND_MUTE = 0x1801, MEMCHECK_MAKE_DEFINED = 0x4d430002 };

_Atomic unsigned char usp_checkers;

unsigned usp_checkers_find(void)
{
    /* valgrind's other tools do not answer, so its profilers measure what runs without them. */
    bool is_memcheck =
        ask_valgrind(VALGRIND_IS_RUNNING, 0) && ask_valgrind(MEMCHECK_MAKE_DEFINED, 0);
    usp_checkers = (is_memcheck ? CHECKER_MEMCHECK : 0) |
                   (__tsan_ignore_thread_begin ? CHECKER_THREADS : 0) |
                   (__msan_scoped_disable_interceptor_checks ? CHECKER_MEMORY : 0);
#ifdef UNSPOOL_RACE_CHECK
    usp_checkers = 0; /* the engine is what is being checked, on its usual paths */
#endif
    return usp_checkers;
}

unsigned usp_checkers_mute(unsigned checkers)
{
    checkers &= usp_checkers;
    if (checkers & CHECKER_MEMCHECK)
        ask_valgrind(VALGRIND_MUTE, 1);
    if (checkers & CHECKER_THREADS)
        __tsan_ignore_thread_begin();
    if (checkers & CHECKER_MEMORY)
        __msan_scoped_disable_interceptor_checks();
    return checkers;
}

void usp_checkers_unmute(unsigned muted)
{
    if (muted & CHECKER_MEMCHECK)
        ask_valgrind(VALGRIND_MUTE, -1);
    if (muted & CHECKER_THREADS)
        __tsan_ignore_thread_end();
    if (muted & CHECKER_MEMORY)
        __msan_scoped_enable_interceptor_checks();
}

void usp_checkers_note_result(const void *bytes, size_t size)
{
    if (usp_checkers & CHECKER_MEMORY && bytes)
        __msan_unpoison(bytes, size);
}
