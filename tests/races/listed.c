/* libunwind's list of generated code changes while a procedure that stays on it is looked up. */
#define NATIVE_ONLY /* or the calls would be those of the local-only interface */
#include "compat/registered.h"
#include "races.h"

enum { STAYING, LEAVING, COMING, ENTRIES };

static unw_dyn_info_t *entries[ENTRIES];
static bool is_wrong;

static void look_up(void)
{
    struct dyn_info found;
    is_wrong |= !usp_registered_procedure(PAGE, &found) || found.start != PAGE;
}

static void start(void)
{
    for (int i = 0; i < ENTRIES; i++) {
        entries[i] = (unw_dyn_info_t *)map_bytes(PAGE, MAP_PRIVATE);
        entries[i]->format = UNW_INFO_FORMAT_DYNAMIC;
        entries[i]->start_ip = (i + 1UL) * PAGE;
        entries[i]->end_ip = entries[i]->start_ip + 1;
    }
    _U_dyn_register(entries[STAYING]);
    _U_dyn_register(entries[LEAVING]);
}

static void add(void)
{
    _U_dyn_register(entries[COMING]);
}

static void cancel(void)
{
    _U_dyn_cancel(entries[LEAVING]);
}

static void cancel_and_unmap(void)
{
    cancel();
    munmap(entries[LEAVING], PAGE);
}

/* As an allocator's free list may. */
static void cancel_and_tie(void)
{
    cancel();
    entries[LEAVING]->next = entries[LEAVING];
}

static bool finding(void)
{
    start();
    INTERLEAVED(look_up());
    return !is_wrong;
}

/* A look-up may be at the entry before its removal has been counted. */
static bool follows_a_cancelled_entry(void)
{
    start();
    cancel();
    return entries[LEAVING]->next == entries[STAYING];
}

static bool changing(void)
{
    start();
    INTERLEAVED((add(), cancel()));
    return !is_wrong;
}

int main(void)
{
    static const struct intruder intruders[] = {{"an addition", add},
                                                {"a removal", cancel},
                                                {"an entry that is unmapped", cancel_and_unmap},
                                                {"an entry that is reused", cancel_and_tie}};
    interleaving.visits_max = 1;
    bool is_right = against_each("a look-up", finding, intruders, COUNT(intruders));
    is_right &= interleave("changes, against a look-up", changing, look_up);
    must(follows_a_cancelled_entry());
    return !is_right;
}
