/* At each instruction of a throw, something else uses or empties the table of sites. */
#include <libunwind.h>
#include <unwind.h>

#include "support/interleave.h"

#define FRAME __attribute__((noinline))

/* Runs the callee, and says whether an exception came out. */
bool catches(void (*callee)(void));

static _Thread_local int cleanups;
static _Thread_local bool only_traces;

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
    static _Unwind_Reason_Code (*volatile const trace)() = _Unwind_Backtrace;
    static _Unwind_Reason_Code (*volatile const raise)() = _Unwind_RaiseException;
    /* One call site for both. */
    (only_traces ? trace : raise)(only_traces ? (void *)ignore : &exception, NULL);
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

/* Nearly as many other sites as the first table holds, to take over its slots. */
#define TWICE(code) code code
static FRAME void crowd(void)
{
    TWICE(TWICE(TWICE(_Unwind_Backtrace(stop, NULL); _Unwind_Backtrace(stop, NULL);
                      _Unwind_Backtrace(stop, NULL);)))
}

static void flush_and_throw(void)
{
    unw_flush_cache(unw_local_addr_space, 0, 0);
    crowd();
    if (!throws())
        abort();
}

static void only_trace(void)
{
    only_traces = true;
    catches(outer);
}

static void other_thread_throws(void)
{
    interleave_in_thread(flush_and_throw);
}

static void other_thread_traces(void)
{
    interleave_in_thread(only_trace);
}

int main(void)
{
    interleaving.visits_max = 1;
    bool is_right = interleave("a first throw, against a trace", scene, other_thread_traces);
    earlier_throws = 1;
    interleaving.visits_max = 3;
    is_right &= interleave("a later throw, against a trace", scene, other_thread_traces);
    is_right &= interleave("a later throw, against a flush", scene, other_thread_throws);
    return !is_right;
}
