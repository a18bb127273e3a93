/* Two threads shelve the modules of a tracee in one libunwind address space. The modules last as
 * long as the shelf has a user, and no longer. */
#define NATIVE_ONLY /* or the calls would be those of the local-only interface */
#include "compat/shelf.h"
#include "races.h"

static struct unw_addr_space space;
static unspool_space *their_modules;
static struct shelf *theirs;
static pid_t tracee;

static unspool_space *new_modules(void)
{
    unspool_space *modules;
    must(unspool_space_new(&modules) == 0);
    must(unspool_space_map_file(modules, PAGE, PAGE, 0, "/proc/self/exe", NULL, 0) == 0);
    return modules;
}

static struct shelf *shelve(unspool_space *modules)
{
    struct shelf *shelf = usp_shelf_acquire(&space);
    usp_shelf_put(shelf, tracee, 0, modules);
    return shelf;
}

static void shelve_theirs(void)
{
    theirs = shelve(their_modules);
}

static bool shelving(void)
{
    unspool_set_memory_limit(0);
    unspool_space *modules = new_modules();
    their_modules = new_modules();
    static struct shelf *ours;
    INTERLEAVED(ours = shelve(modules));
    if (!theirs)
        shelve_theirs();
    usp_shelf_release(ours);
    usp_shelf_release(theirs);
    bool is_kept = unspool_stat(UNSPOOL_STAT_MODULES) == 1;
    usp_shelf_release(space.shelf);
    return ours == theirs && is_kept && unspool_stat(UNSPOOL_STAT_MODULES) == 0;
}

int main(void)
{
    tracee = getpid();
    interleaving.is_sparse = true; /* and so never inside malloc */
    return !interleave("shelving, against the same", shelving, shelve_theirs);
}
