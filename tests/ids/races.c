/* A stack gets its id, while at each instruction another thread or a handler wants the same one. */
#include "races/races.h"

#include "names.h"

static enter_fn *enter;
static int32_t intruders_id;

static void intrude(void)
{
    intruders_id = enter(library_id);
}

static void intrude_in_thread(void)
{
    interleave_in_thread(intrude);
}

static FRAME int32_t trace_only(void)
{
    void *ips[4];
    volatile int32_t count = unspool_backtrace(ips, 4);
    return count;
}

static bool first_id(void)
{
    static void *library;
    static int32_t id;
    enter = load("./alpha.so", &library);
    enter(trace_only);
    INTERLEAVED(id = enter(library_id));
    int32_t later = enter(library_id);
    bool is_right = later > 0 && (!id || id == later) && (!intruders_id || intruders_id == later);
    /* A second record of the library would show once the stack has to be confirmed again. */
    dlclose(library);
    must(load("./alpha.so", &library) == enter);
    return is_right && enter(library_id) == later && !is_any_signal_blocked();
}

int main(void)
{
    static const struct intruder intruders[] = {{"the same in a thread", intrude_in_thread},
                                                {"a jump", interleave_jump}};
    interleaving.visits_max = 1;
    return !against_each("a new id", first_id, intruders, COUNT(intruders));
}
