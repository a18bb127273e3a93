/* A warm trace makes no system call: a filter turns any into a signal. */
#undef _FORTIFY_SOURCE /* it refuses a longjmp between stacks */
#include <setjmp.h>

#include "filter.h"
#include "places.h"

/* Enough traces to outlast any back-off. */
enum { WARM_UP = 8, TRACES = 2000, COROUTINES = 40, COROUTINE_BYTES = 64 << 10 };

static int entry;
static volatile long *first_call; /* shared with the parent */

static void on_system_call(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    *first_call = info->si_syscall;
    _exit(1);
}

/* In round 0. Were the caller to decide, a compiler could give that round a call site of its own.
 */
static FRAME void forbid_system_calls(int round)
{
    if (round)
        return;
    handle(SIGSYS, on_system_call, 0);
    filter_calls((const int[]){SYS_exit_group, -1}, SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
}

static void (*instead)(struct shadow *shadow);

static FRAME void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    if (instead)
        instead(shadow);
    for (volatile int round = -WARM_UP; round < TRACES; round++) {
        forbid_system_calls(round);
        if (!traces_right(entry, shadow))
            _exit(1);
    }
    _exit(0);
}

/* They switch by _longjmp, since swapcontext makes a system call of its own. */
static jmp_buf scheduler, coroutines[COROUTINES];
static int current;

static void trace_and_yield(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    for (;;) {
        if (!traces_right(entry, shadow))
            _exit(1);
        if (!_setjmp(coroutines[current]))
            _longjmp(scheduler, 1);
    }
}

static void among_coroutines(struct shadow *unused)
{
    (void)unused;
    static int round;
    instead = trace_and_yield;
    for (round = -WARM_UP; round < WARM_UP; round++) {
        forbid_system_calls(round);
        for (current = 0; current < COROUTINES; current++) {
            if (_setjmp(scheduler))
                continue;
            if (round > -WARM_UP)
                _longjmp(coroutines[current], 1);
            run_on(map_bytes(COROUTINE_BYTES, MAP_PRIVATE), COROUTINE_BYTES, place_coroutine);
        }
    }
    _exit(0);
}

static bool is_quiet(const struct place *place)
{
    *first_call = -1;
    pid_t child = fork_watched();
    if (!child) {
        struct shadow shadow = {0};
        place->go(&shadow);
        _exit(1);
    }
    const char *fate = wait_for(child);
    if (*first_call >= 0)
        printf("%s in %s: system call %ld\n", entry_name(entry), place->name, *first_call);
    else if (fate)
        printf("%s in %s: %s\n", entry_name(entry), place->name, fate);
    return !fate;
}

int main(void)
{
    int status = 0;
    first_call = (long *)map_bytes(PAGE, MAP_SHARED);
    prepare_places();
    for (entry = 0; entry < ENTRY_COUNT; entry++) {
        for (int i = 0; i < PLACE_COUNT; i++)
            status |= !is_quiet(&places[i]);
        status |= !is_quiet(&(struct place){"coroutines in turn", among_coroutines});
    }
    return status;
}
