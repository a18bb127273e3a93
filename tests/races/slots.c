/* The table of modules, on made-up ones: each is a page that holds a program header and a number.
 */
#include <sys/stat.h>

#include "common/signals.h"
#include "local/backing.h"
#include "local/module_slots.h"
#include "local/selfmaps.h"
#include "local/symbols.h"
#include "races.h"

enum { OURS, OTHER, THIRD, LEAVING, MODULES };

struct page {
    Elf64_Phdr phdr;
    uint64_t number;
};

static struct loaded modules[MODULES];
static int loads[MODULES];
static struct module_slot *first_slot, *last_slot[MODULES];
static bool is_wrong;
static long bytes_before;

/* What an intruder has pinned, and goes on using. */
static struct {
    struct module_slot *slot;
    const struct slot_data *data;
    int which;
} held;

static void load_module(int which, struct page *page)
{
    *page = (struct page){
        {.p_type = PT_LOAD, .p_flags = PF_R, .p_filesz = sizeof *page + which, .p_memsz = PAGE},
        which};
    modules[which] = (struct loaded){
        .bias = (uint64_t)page, .phdrs = &page->phdr, .phdr_count = 1, .path = "made up"};
    usp_loaded_measure(&modules[which]);
}

static int load(const struct loaded *module, struct slot_data *data)
{
    data->stamp = ((const struct page *)module->start)->number;
    loads[data->stamp]++;
    return 0;
}

static const struct slot_data *pin(int which, struct module_slot **slot)
{
    must(last_slot[which] = *slot = usp_module_slots_pin(&modules[which]));
    return usp_module_slots_data(*slot, SLOT_SYMBOLS, &modules[which], load);
}

static void check_and_unpin(int which, struct module_slot *slot, const struct slot_data *data)
{
    is_wrong |= slot->module.start != modules[which].start || data->stamp != (uint64_t)which ||
                slot->data[SLOT_SYMBOLS] != data;
    usp_module_slots_unpin(slot);
}

static void use(int which)
{
    struct module_slot *slot;
    const struct slot_data *data = pin(which, &slot);
    check_and_unpin(which, slot, data);
}

static void hold(int which)
{
    held.which = which;
    held.data = pin(which, &held.slot);
}

/* The intruders are other threads, which do not share our hold on signals. */
#define IN_THREAD(name, body)                \
    static void name##_itself(void)          \
    {                                        \
        body;                                \
    }                                        \
    static void name(void)                   \
    {                                        \
        interleave_in_thread(name##_itself); \
    }

static void evict(int which)
{
    if (last_slot[which])
        usp_module_slots_evict(last_slot[which]);
}

IN_THREAD(hold_ours, hold(OURS))
IN_THREAD(hold_other, hold(OTHER))
IN_THREAD(recycle_ours, (evict(OURS), hold(OTHER)))
IN_THREAD(recycle_leaving, (evict(LEAVING), use(OTHER)))
IN_THREAD(pass_ours_on, (evict(OURS), use(OTHER)))
IN_THREAD(hold_third, hold(THIRD))
IN_THREAD(nothing, (void)0)

static void unmap_leaving(void)
{
    must(mprotect((void *)modules[LEAVING].start, PAGE, PROT_NONE) == 0);
}

static void start(void)
{
    for (int which = 0; which < MODULES; which++)
        load_module(which, (struct page *)map_bytes(PAGE, MAP_PRIVATE));
    use(THIRD);
    evict(THIRD);
    first_slot = last_slot[THIRD];
    nothing(); /* libc keeps its stack for the next thread */
    data_bytes();
    bytes_before = data_bytes();
}

/* Every slot can be emptied, and then no memory is left. */
static bool all_is_well(void)
{
    if (held.slot) {
        usp_signals_hold(); /* as its thread had */
        check_and_unpin(held.which, held.slot, held.data);
    }
    for (int which = OURS; which <= THIRD; which++) {
        use(which);
        int before = loads[which];
        use(which);
        is_wrong |= loads[which] != before;
    }
    for (int i = 0; i < 4 * MODULES; i++)
        usp_module_slots_evict(first_slot + i);
    return !is_wrong && data_bytes() <= bytes_before && !is_any_signal_blocked();
}

static bool first_use(void)
{
    start();
    INTERLEAVED(use(OURS));
    return all_is_well();
}

static bool later_use(void)
{
    start();
    use(OURS);
    INTERLEAVED(use(OURS));
    return all_is_well();
}

static bool evicting(void)
{
    start();
    use(OURS);
    INTERLEAVED(evict(OURS));
    return all_is_well();
}

static bool sweep_with(bool is_in_its_place)
{
    start();
    use(LEAVING);
    if (is_in_its_place)
        load_module(OURS, (struct page *)modules[LEAVING].start);
    INTERLEAVED(use(OURS));
    /* Its slot may have gone to a module that is still there. */
    use(OTHER);
    return loads[OTHER] == 1 && all_is_well();
}

static bool sweeping(void)
{
    return sweep_with(false);
}

static bool displacing(void)
{
    return sweep_with(true);
}

static bool is_permanent(int which)
{
    return usp_module_slots_permanent(modules[which].start, NULL);
}

static void list_other(void)
{
    is_wrong |= is_permanent(LEAVING);
    usp_module_slots_pin(&modules[OTHER]);
}

static bool listing(void)
{
    modules[OURS].is_permanent = modules[OTHER].is_permanent = true;
    INTERLEAVED(usp_module_slots_pin(&modules[OURS]));
    return !is_wrong && is_permanent(OURS) && is_permanent(OTHER) == interleaving.was_intruded;
}

static bool listing_first(void)
{
    start();
    return listing();
}

/* The slot lies among permanent ones, and still has its former module's range. */
static bool listing_in_a_gap(void)
{
    start();
    use(LEAVING);
    modules[THIRD].is_permanent = true;
    usp_module_slots_pin(&modules[THIRD]);
    evict(LEAVING);
    return listing();
}

static bool loading_permanent(void)
{
    start();
    modules[OURS].is_permanent = true;
    usp_module_slots_pin(&modules[OURS]);
    INTERLEAVED(use(OURS));
    use(OURS);
    return !is_wrong && data_bytes() <= bytes_before + (long)page_up(sizeof(struct slot_data));
}

/* Shapes name an owner by its slot, which no other module may therefore get. */
static bool owner_outlives_eviction(void)
{
    struct loaded program;
    start();
    must(usp_loaded_program(&program));
    program.is_permanent = false;
    unsigned owner = usp_module_slots_owner(&program, MODULE_SLOTS);
    must(owner);
    struct module_slot *slot = usp_module_slots_pin(&program);
    usp_module_slots_unpin(slot);
    usp_module_slots_evict(slot);
    use(OTHER);
    return usp_module_slots_is_owner(owner, page_down(program.start));
}

/* Whether the program's file stayed the same while it was open. */
static bool read_own_file(bool is_changed)
{
    struct loaded program;
    struct backing backing;
    must(usp_loaded_program(&program) && !usp_backing_open(&backing, &program));
    if (is_changed)
        must(!futimens(backing.file.fd, (const struct timespec[]){{0}, {getpid(), 0}}));
    return usp_backing_close(&backing);
}

static bool opening(void)
{
    char path[256];
    uint64_t offset;
    struct loaded module;
    start();
    int descriptor = lowest_free_descriptor();
    INTERLEAVED((is_wrong |= !read_own_file(false),
                 usp_local_path((uint64_t)opening, path, sizeof path, &offset),
                 usp_selfmaps_module((uint64_t)opening, &module)));
    return !is_wrong && descriptor == lowest_free_descriptor() && data_bytes() == bytes_before;
}

int main(void)
{
    static const struct intruder users[] = {{"a use of the same", hold_ours},
                                            {"a use of another", hold_other},
                                            {"an eviction", recycle_ours},
                                            {"siglongjmp", interleave_jump}};
    static const struct intruder leavers[] = {{"an eviction", recycle_leaving},
                                              {"dlclose", unmap_leaving}};
    interleaving.is_sparse = true;
    bool is_right =
        interleave("reading a module's file, against siglongjmp", opening, interleave_jump);
    interleaving.is_sparse = false;
    interleaving.visits_max = 1;
    is_right &= against_each("a later use", later_use, users, COUNT(users));
    is_right &= against_each("an eviction", evicting, users, COUNT(users));
    is_right &= interleave("a later use, against its slot's passing on", later_use, pass_ours_on);
    is_right &= interleave("a first use, against the slot's former module", first_use, hold_third);
    interleaving.visits_max = 12;
    is_right &= against_each("a first use", first_use, users, COUNT(users));
    is_right &= against_each("a sweep", sweeping, leavers, COUNT(leavers));
    is_right &= against_each("a module in another's place", displacing, leavers, 1);
    interleaving.is_sparse = true;
    is_right &= interleave("a permanent module, against another", listing_first, list_other);
    is_right &= interleave("one in a used slot, against another", listing_in_a_gap, list_other);
    is_right &= interleave("its data, against siglongjmp", loading_permanent, interleave_jump);
    must(owner_outlives_eviction());
    must(!read_own_file(true));
    return !is_right;
}
