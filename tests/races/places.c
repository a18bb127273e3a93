/* The place of one plugin's prepared table passes to another's. A look-up must give a plugin's own
 * rule and owner, or nothing. */
#include "local/prepared.h"
#include "races.h"

enum { CALL_OFFSET = 32 }; /* in plugin.S, where the frame is whole */

static void *first, *second;
static uint64_t address;
static shape_t seen;

static void look_up(void)
{
    shape_t shape;
    seen = usp_prepared_shape(address, true, &shape) ? shape : 0;
}

/* Whether what was seen is what a look-up gives now. */
static bool was_right(void)
{
    shape_t earlier = seen;
    look_up();
    return seen && (!earlier || earlier == seen);
}

static void start(void)
{
    load_plugin("./plugin.so", &first);
    address = (uint64_t)load_plugin("./other.so", &second) + CALL_OFFSET;
    must(unspool_prepare() == 0);
}

/* The second plugin moves to the first's place, and a third gets its own. */
static void shift(void)
{
    dlclose(first);
    must(unspool_prepare() == 0);
    load_plugin("./third.so", &first);
    unspool_flush();
    must(unspool_prepare() == 0);
}

static bool finding(void)
{
    start();
    INTERLEAVED(look_up());
    return was_right();
}

static bool replacing(void)
{
    start();
    dlclose(second);
    address = (uint64_t)load_plugin("./third.so", &second) + CALL_OFFSET;
    INTERLEAVED(must(unspool_prepare() == 0));
    return was_right();
}

int main(void)
{
    interleaving.visits_max = 12;
    interleaving.is_sparse = true;
    bool is_right = interleave("a new table, against a look-up", replacing, look_up);
    interleaving.visits_max = 1;
    interleaving.is_sparse = false;
    is_right &= interleave("a look-up, against tables that move", finding, shift);
    return !is_right;
}
