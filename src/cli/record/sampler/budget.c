/* A bound on the sampler's share of each thread's CPU time.
 *
 * What a sample costs is the thread's debt, which the program's own running pays off. While a
 * thread is in debt its stack is not traced, and its next sample stands for that time too. The next
 * and not the last: the last one is known to be dear, and dear stacks would get more than their
 * share. The timer also counts the sampler's time, which is taken out again. */
#include "common/hash.h"
#include "sampler.h"

/* In nanoseconds: enough for the first samples, which find the caches cold. */
enum { FREE_DEBT = 2000000 };

void budget_start(const void *routine)
{
    /* Live threads have different stacks. A thread that takes the place of another, and runs the
     * same function, gets the same account: short threads cannot escape the bound. */
    uint64_t key =
        hash_word(hash_word(self.pid, (uint64_t)routine), (uint64_t)self.own_stack.ss_sp);

    self.account = key % ACCOUNT_COUNT;
    self.overhead = 0;
}

void budget_sample(const void *ucontext, uint32_t periods)
{
    struct account *account = &channel->accounts[self.account];
    int64_t period = channel->period, debt = account->debt;
    uint32_t own = MIN(self.overhead / period, (int64_t)periods);

    self.overhead -= own * period;
    periods -= own;
    if (!periods)
        return;
    account->debt -= MIN(debt, periods * period / COST_RATIO);
    if (account->debt > FREE_DEBT) {
        account->untraced += periods;
        channel->untraced += periods;
        return;
    }

    int64_t start = thread_cpu_time();

    send_sample(ucontext, periods + atomic_exchange(&account->untraced, 0));

    int64_t cost = thread_cpu_time() - start;

    account->debt += cost;
    self.overhead += cost;
    channel->overhead += cost;
}
