/* Holding signals back, against a handler that does the same, and while memory is mapped. */
#include "common/pages.h"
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

static char *_Atomic place, *theirs;

static void share(void)
{
    theirs = usp_pages_share(&place, PAGE);
}

static bool sharing(void)
{
    static char *ours;
    data_bytes();
    long before = data_bytes();
    INTERLEAVED(ours = usp_pages_share(&place, PAGE));
    if (!theirs)
        share();
    return (ours == theirs || interleaving.was_left) && data_bytes() == before + PAGE;
}

int main(void)
{
    static const struct intruder intruders[] = {{"a handler's", hold_in_handler},
                                                {"siglongjmp", interleave_jump}};
    bool is_right = against_each("a hold", holding, intruders, COUNT(intruders));
    is_right &= interleave("shared pages, against the same", sharing, share);
    is_right &= interleave("shared pages, against siglongjmp", sharing, interleave_jump);
    return !is_right;
}
