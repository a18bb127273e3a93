/* The cache of the loader's list, on a made-up loader: each page is a module, which its path names.
 */
#include "local/linkmap.h"
#include "local/linkmap_cache.h"
#include "local/loader_counts.h"
#include "races.h"

enum { FINDINGS = 2048, DELETING = 2 };

static _Atomic uint64_t loads = 1, namespaces = 1;
static _Atomic uint32_t count = 1;
static _Atomic int32_t activity;
struct loader_counts usp_loader_counts = {&loads, &namespaces, &activity, (uintptr_t)&count, 0};

static uint64_t unmapped;
static bool is_wrong, is_changing;

bool usp_linkmap_find(uint64_t address, struct loaded *module)
{
    static const Elf64_Phdr phdr;
    *module = (struct loaded){.start = address, .end = address + PAGE, .path = (char *)address};
    module->phdrs = address == unmapped || is_changing ? NULL : &phdr;
    count += is_changing;
    return module->phdrs;
}

static void look_up(uint64_t address)
{
    struct loaded module;
    bool is_found = usp_linkmap_cached(address, &module);
    is_wrong |= is_found != (address != unmapped) || (is_found && module.path != (char *)address);
}

static bool finding(void)
{
    look_up(PAGE);
    INTERLEAVED(look_up(PAGE));
    return !is_wrong;
}

static void overwrite_all(void)
{
    for (uint64_t page = 2; page < 2 + FINDINGS; page++)
        look_up(page * PAGE);
}

/* The loader's counts stand still while it unmaps. */
static bool forgets_during_dlclose(void)
{
    activity = DELETING;
    look_up(PAGE);
    unmapped = PAGE;
    look_up(PAGE);
    return !is_wrong;
}

/* A walk that a change has misled must not mislead a thread that read the counts before it. */
static bool forgets_a_disturbed_walk(void)
{
    struct loaded module;
    is_changing = true;
    usp_linkmap_cached(PAGE, &module);
    is_changing = false;
    count--;
    look_up(PAGE);
    return !is_wrong;
}

int main(void)
{
    interleaving.visits_max = 1;
    bool is_right = interleave("a look-up, against 2,048 others", finding, overwrite_all);
    must(forgets_a_disturbed_walk());
    must(forgets_during_dlclose());
    return !is_right;
}
