#include "compat/shelf.h"

#include <stdlib.h>
#include <unistd.h>

#include "remote/process.h"
#include "remote/procfs.h"

enum { SLOTS = 256 };

struct item {
    int tid;
    uint32_t flushes;
    struct unspool_space *modules;
};

/* An item belongs to whoever has taken it out of its slot, so nothing needs a lock. */
struct shelf {
    atomic_uint users;
    atomic_int last_tid;
    _Atomic(struct item *) slots[SLOTS];
};

static struct item *swap(struct shelf *shelf, int tid, struct item *item)
{
    return atomic_exchange(&shelf->slots[(unsigned)tid % SLOTS], item);
}

static void drop(struct item *item)
{
    if (item)
        usp_space_free(item->modules);
    free(item);
}

struct shelf *usp_shelf_acquire(struct unw_addr_space *space)
{
    struct shelf *shelf = space->shelf;
    if (!shelf) {
        struct shelf *made = calloc(1, sizeof *made);
        if (!made)
            return NULL;
        made->users = 1; /* the space */
        if (atomic_compare_exchange_strong(&space->shelf, &shelf, made))
            shelf = made;
        else
            free(made);
    }
    shelf->users++;
    return shelf;
}

void usp_shelf_release(struct shelf *shelf)
{
    if (!shelf || --shelf->users)
        return;
    for (int i = 0; i < SLOTS; i++)
        drop(shelf->slots[i]);
    free(shelf);
}

static bool is_alive(int tid)
{
    return sys_call(SYS_getpgid, tid, 0, 0, 0, 0, 0) >= 0;
}

static bool are_siblings(int tid, int other)
{
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/task/%d", usp_proc_id(tid), usp_proc_id(other));
    return !sys_call(SYS_faccessat, AT_FDCWD, (long)path, F_OK, 0, 0, 0);
}

static struct unspool_space *copy_for(struct shelf *shelf, int owner, int tid, uint32_t flushes)
{
    struct item *item = swap(shelf, owner, NULL);
    if (!item)
        return NULL;
    bool serves = item->flushes == flushes && (item->tid == tid || are_siblings(item->tid, tid));
    struct unspool_space *modules = serves ? usp_space_copy(item->modules) : NULL;
    drop(swap(shelf, owner, item));
    return modules;
}

struct unspool_space *usp_shelf_take(struct shelf *shelf, int tid, uint32_t flushes)
{
    struct unspool_space *modules = copy_for(shelf, tid, tid, flushes);
    /* A sampler takes a process's threads one after the other. */
    if (!modules)
        modules = copy_for(shelf, shelf->last_tid, tid, flushes);
    if (modules)
        usp_process_use_thread(modules, tid);
    return modules;
}

void usp_shelf_put(struct shelf *shelf, int tid, uint32_t flushes, struct unspool_space *modules)
{
    struct item *item = is_alive(tid) ? malloc(sizeof *item) : NULL;
    if (item) {
        *item = (struct item){tid, flushes, modules};
        shelf->last_tid = tid;
    } else {
        usp_space_free(modules);
    }
    drop(swap(shelf, tid, item));
}

void usp_shelf_sweep(struct shelf *shelf)
{
    for (int i = 0; i < SLOTS; i++) {
        struct item *item = shelf->slots[i] ? swap(shelf, i, NULL) : NULL;
        drop(item && is_alive(item->tid) ? swap(shelf, i, item) : item);
    }
}
