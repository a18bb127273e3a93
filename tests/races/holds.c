/* Holding signals back, against a handler that does the same. */
#include "common/signals.h"
#include "races.h"

static bool is_wrong;

static void hold_twice(void)
{
    usp_signals_hold();
    usp_signals_hold();
    usp_signals_release();
    is_wrong |= !is_any_signal_blocked();
    usp_signals_release();
}

/* With a mask of its own, which must not become the interrupted code's. */
static void hold_in_handler(void)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR2);
    sigprocmask(SIG_BLOCK, &own, NULL);
    hold_twice();
}

static bool holding(void)
{
    sigset_t after;
    INTERLEAVED(hold_twice());
    hold_twice();
    sigprocmask(SIG_BLOCK, NULL, &after);
    return !is_wrong && !sigismember(&after, SIGUSR2) && !sigismember(&after, SIGALRM);
}

int main(void)
{
    static const struct intruder intruders[] = {{"a handler's", hold_in_handler},
                                                {"siglongjmp", interleave_jump}};
    return !against_each("a hold", holding, intruders, COUNT(intruders));
}
