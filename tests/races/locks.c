/* While one thread has a table's lock, every call that changes the table waits, and so does fork.
 */
#include <stdatomic.h>

#include "races.h"
#include "remote/jit_list.h"
#include "remote/module_data.h"

static unspool_space *space, *second;
static const struct mapping *own;
static struct module_data *data;
static unw_dyn_info_t info;
static enum lock held;
static _Atomic long caller;
static atomic_bool has_returned;

static void *call(void *operation)
{
    caller = syscall(SYS_gettid);
    ((void (*)(void))operation)();
    has_returned = true;
    return NULL;
}

static bool is_asleep(long thread)
{
    char path[64], text[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread);
    int fd = open(path, O_RDONLY);
    bool is_read = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    return is_read && strstr(text, ") S ");
}

static bool waits(const char *name, enum lock lock, void (*operation)(void))
{
    caller = 0;
    has_returned = false;
    usp_lock(held = lock);
    pthread_t thread = start_thread(call, (void *)operation);
    while (!has_returned && !is_asleep(caller))
        usleep(100);
    bool has_waited = !has_returned;
    usp_unlock(lock);
    pthread_join(thread, NULL);
    printf("%s: %s\n", name, has_waited ? "waits" : "does not wait");
    return has_waited;
}

static void fork_and_lock(void)
{
    pid_t child = fork_watched();
    if (!child)
        _exit(!usp_try_lock(held));
    must(!wait_for(child));
}

/* The reader stands for a thread that the child does not have. */
static bool fork_forgets_readers(void)
{
    unsigned epoch = usp_epoch_enter();
    pid_t child = fork_watched();
    if (!child) {
        must(usp_epoch_advance());
        _exit(!usp_epoch_advance());
    }
    usp_epoch_leave(epoch);
    return !wait_for(child);
}

static void prepare(void)
{
    unspool_prepare();
}

static void remove_function(void)
{
    unspool_jit_remove(&info);
}

static void list(void)
{
    _U_dyn_register(&info);
}

static void cancel(void)
{
    _U_dyn_cancel(&info);
}

static void read_announcements(void)
{
    usp_jit_list_find(space, PAGE);
}

static void load(void)
{
    data = module_data_get(space, own, DATA_SHAPES, NULL);
}

static void name(void)
{
    struct symbol symbol;
    must(!usp_module_data_symbol(space, own, (uint64_t)name - own->bias, &symbol) && symbol.name);
}

static void acquire(void)
{
    usp_modules_acquire(own->module->node.key, &own->module->identity, (struct span){0});
}

static void release(void)
{
    usp_modules_release(own->module);
}

static void charge(void)
{
    usp_modules_charge(own->module, 0);
}

static void grow_data(void)
{
    usp_wordmap_put(&data->shapes, 0, 1, 1);
    usp_modules_charge_data(data);
}

static void drop_data(void)
{
    usp_modules_drop_data(own->module, DATA_SHAPES);
}

static void set_limit(void)
{
    unspool_set_memory_limit(SIZE_MAX);
}

static void map_file(void)
{
    must(unspool_space_map_file(second, PAGE, PAGE, 0, "/proc/self/exe", NULL, 0) == 0);
}

static void unmap_file(void)
{
    unspool_space_free(second);
}

#define WAITS(lock, operation) (is_right &= waits(#operation, lock, operation))

int main(void)
{
    must(unspool_space_open_pid(getpid(), &space) == 0 && unspool_space_new(&second) == 0);
    own = mappings_find(&space->mappings, (uint64_t)name);
    name();
    bool is_right = fork_forgets_readers();
    WAITS(LOCK_PREPARED, fork_and_lock);
    WAITS(LOCK_FILES, fork_and_lock);
    WAITS(LOCK_PREPARED, prepare);
    WAITS(LOCK_JIT, remove_function);
    WAITS(LOCK_DYN_INFO, list);
    WAITS(LOCK_DYN_INFO, cancel);
    WAITS(LOCK_ANNOUNCED, read_announcements);
    WAITS(module_lock(own->module), load);
    WAITS(module_lock(own->module), name);
    WAITS(LOCK_MODULES, acquire);
    WAITS(LOCK_MODULES, release);
    WAITS(LOCK_MODULES, charge);
    WAITS(LOCK_MODULES, grow_data);
    WAITS(LOCK_MODULES, drop_data);
    WAITS(LOCK_MODULES, usp_modules_drop_all_data);
    WAITS(LOCK_MODULES, set_limit);
    WAITS(LOCK_FILES, map_file);
    WAITS(LOCK_FILES, unmap_file);
    return !is_right;
}
