/* At each instruction of a throw, something else uses or empties the table of sites. */
#include <libunwind.h>
#include <unwind.h>

#include "support/interleave.h"

#define FRAME __attribute__((noinline))

/* Runs the callee, and says whether an exception came out. */
bool catches(void (*callee)(void));

static _Thread_local int cleanups;
static _Thread_local enum { THROW, TRACE, FORCE } action;

static void count(const int *weight)
{
    cleanups += *weight;
}

static _Unwind_Reason_Code ignore(struct _Unwind_Context *context, void *unused)
{
    (void)context, (void)unused;
    return _URC_NO_REASON;
}

static _Unwind_Reason_Code stop(struct _Unwind_Context *context, void *unused)
{
    (void)context, (void)unused;
    return _URC_END_OF_STACK;
}

static FRAME void inner(void)
{
    static _Thread_local struct _Unwind_Exception exception;
    __attribute__((cleanup(count), unused)) int weight = 1;
    static _Unwind_Reason_Code (*volatile const calls[])() = {
        _Unwind_RaiseException, _Unwind_Backtrace, _Unwind_ForcedUnwind};
    /* One call site for all. */
    calls[action](action == TRACE ? (void *)ignore : &exception,
                  action == FORCE ? (void *)stop : NULL, NULL);
}

static FRAME void outer(void)
{
    __attribute__((cleanup(count), unused)) int weight = 10;
    inner();
}

static bool throws(void)
{
    cleanups = 0;
    return catches(outer) && cleanups == 11;
}

static int earlier_throws;

static bool scene(void)
{
    volatile bool is_right = true;
    for (volatile int round = 0; round <= earlier_throws; round++)
        INTERLEAVED_IF(round == earlier_throws, is_right &= throws());
    return is_right && throws();
}

/* Batches of other sites, each too small to make the first table grow. Together they take over
 * nearly all of its slots. */
#define FOUR_TIMES(code) code code code code
#define NEW_SITE _Unwind_Backtrace(stop, NULL);
#define BATCH                                    \
    unw_flush_cache(unw_local_addr_space, 0, 0); \
    FOUR_TIMES(FOUR_TIMES(NEW_SITE) NEW_SITE NEW_SITE)

static FRAME void flush_and_crowd(void)
{
    FOUR_TIMES(FOUR_TIMES(BATCH))
}

static void only_trace(void)
{
    action = TRACE;
    catches(outer);
    action = THROW;
}

static bool traced_scene(void)
{
    INTERLEAVED(only_trace());
    return throws();
}

/* It stores every word of its first frame's site, and stops there. */
static void only_force(void)
{
    action = FORCE;
    catches(outer);
}

static void other_thread_forces(void)
{
    interleave_in_thread(only_force);
}

static void other_thread_flushes(void)
{
    interleave_in_thread(flush_and_crowd);
}

static void other_thread_traces(void)
{
    interleave_in_thread(only_trace);
}

int main(void)
{
    interleaving.visits_max = 1;
    bool is_right = interleave("a first throw, against a trace", scene, other_thread_traces);
    is_right &=
        interleave("a first trace, against forced unwinding", traced_scene, other_thread_forces);
    earlier_throws = 1;
    interleaving.visits_max = 3;
    is_right &= interleave("a later throw, against a trace", scene, other_thread_traces);
    is_right &= interleave("a later throw, against a flush", scene, other_thread_flushes);
    return !is_right;
}
