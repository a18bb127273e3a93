#include "common/signals.h"

#include <signal.h>

#include "common/sys.h"

#define BIT(number) (1ULL << ((number)-1))

static THREAD_LOCAL volatile struct {
    uint64_t former_mask;
    unsigned depth;
} held;

void usp_signals_hold(void)
{
    /* The kernel kills a thread that raises one of these itself while it is blocked. */
    const uint64_t mask =
        ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS));
    uint64_t former = 0;
    if (!held.depth)
        sys_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&mask, (long)&former, sizeof mask, 0, 0);
    if (!held.depth++)
        held.former_mask = former;
}

void usp_signals_release(void)
{
    uint64_t former = held.former_mask;
    if (!--held.depth)
        sys_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&former, 0, sizeof former, 0, 0);
}
