/* Nothing is destroyed under a reader, and readers do not keep it alive for ever. */
#include "common/epoch.h"
#include "races.h"

static volatile bool is_alive[2] = {true, true};
static volatile int current;
static int advances;
static bool is_wrong;

static void retire(void)
{
    current = 1;
    for (int tries = 0; tries < 3 && advances < 2; tries++)
        advances += usp_epoch_advance();
    is_alive[0] = advances < 2;
}

static void read_once(void)
{
    unsigned epoch = usp_epoch_enter();
    is_wrong |= !is_alive[current];
    usp_epoch_leave(epoch);
}

static bool is_reclaimed(void)
{
    retire();
    return !is_wrong && !is_alive[0];
}

static bool reading(void)
{
    INTERLEAVED(read_once());
    return is_reclaimed();
}

static unsigned held;
static int seen;

static void enter_and_stay(void)
{
    held = usp_epoch_enter();
    seen = current;
}

static void (*operation)(void);

static bool beside_a_reader(void)
{
    INTERLEAVED(operation());
    if (interleaving.was_intruded) {
        retire();
        is_wrong |= !is_alive[seen];
        usp_epoch_leave(held);
    }
    return is_reclaimed();
}

/* Each reader enters before the last has left. */
static bool outlasts_a_relay(void)
{
    held = usp_epoch_enter();
    for (int i = 0; i < 4; i++) {
        advances += usp_epoch_advance();
        unsigned next = usp_epoch_enter();
        usp_epoch_leave(held);
        held = next;
    }
    usp_epoch_leave(held);
    return advances >= 2;
}

/* Of two readers, only the one who forked lives on to leave. */
static bool survives_a_fork(void)
{
    usp_epoch_enter();
    held = usp_epoch_enter();
    usp_epoch_reset();
    usp_epoch_leave(held);
    bool has_advanced = usp_epoch_advance();
    return has_advanced && usp_epoch_advance();
}

int main(void)
{
    bool is_right = interleave("a reader, against a writer", reading, retire);
    operation = retire;
    is_right &= interleave("a writer, against a reader", beside_a_reader, enter_and_stay);
    operation = read_once;
    is_right &= interleave("a reader, against another", beside_a_reader, enter_and_stay);
    must(outlasts_a_relay());
    must(survives_a_fork());
    return !is_right;
}
