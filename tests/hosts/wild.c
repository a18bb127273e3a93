/* Sound stacks of every kind are traced whole, and one in an unreadable page ends the trace. */
#include "harm/places.h"
#include "support/probe.h"

static void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    probe(shadow);
}

static bool ends_at_unreadable_page(void)
{
    char *page = map_bytes(PAGE, MAP_PRIVATE);
    must(mprotect(page, PAGE, PROT_NONE) == 0);
    ucontext_t context = {0};
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)in_plain_code;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)page + PAGE / 2;
    void *ips[FRAMES_MAX];
    enum unspool_end end;
    return unspool_trace(&context, 0, ips, NULL, FRAMES_MAX, &end) == 1 &&
           end == UNSPOOL_END_UNREADABLE;
}

int main(void)
{
    struct shadow shadow = {0};
    prepare_places();
    probe_state.must_reach_root = true;
    for (int i = 0; i < PLACE_COUNT; i++)
        places[i].go(&shadow);
    return !ends_at_unreadable_page() || probe_verdict();
}
