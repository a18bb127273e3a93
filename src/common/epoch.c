#include "common/epoch.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/compiler.h"
#include "common/hash.h"

/* Threads count themselves on different cache lines. Newcomers use the counter of the current
 * phase, so that the other one drains however busy the stripe is.
 *
 * Every operation here, and on the pointers that lead to the data, is sequentially consistent: a
 * reader that loaded a pointer before it was retired had raised its counter earlier still, so the
 * writer sees it. */
enum { STRIPES = 32, COUNTERS = 2 * STRIPES };

static struct {
    _Alignas(64) atomic_uint inside[2];
} stripes[STRIPES];

static atomic_uint phase;
static uint16_t forks; /* epochs from before a fork are void */

unsigned usp_epoch_enter(void)
{
    unsigned stripe = hash_word(0, (uintptr_t)pthread_self()) % STRIPES;
    unsigned side = phase;
    stripes[stripe].inside[side]++;
    return forks * COUNTERS + 2 * stripe + side;
}

void usp_epoch_leave(unsigned epoch)
{
    if (likely(epoch / COUNTERS == forks))
        stripes[epoch / 2 % STRIPES].inside[epoch % 2]--;
}

bool usp_epoch_advance(void)
{
    unsigned next = !phase;
    for (unsigned i = 0; i < STRIPES; i++)
        if (stripes[i].inside[next])
            return false;
    phase = next;
    return true;
}

void usp_epoch_reset(void)
{
    forks++;
    for (unsigned i = 0; i < STRIPES; i++)
        stripes[i].inside[0] = stripes[i].inside[1] = 0;
}
