/* One thread forks just as another has installed the library's fork handlers. The child inherits
 * them, but not the news that they are there, and must still be able to fork. */
#include "harm.h"

static void (*first_use)(void);
static bool is_armed;

static void *fork_and_use(void *unused)
{
    pid_t child = fork_watched();
    if (!child) {
        alarm(WATCHDOG_SECONDS / 6);
        first_use();
        pid_t grandchild = fork_watched();
        _exit(grandchild && wait_for(grandchild));
    }
    const char *fate = wait_for(child);
    if (fate)
        printf("the child: %s\n", fate);
    exit(fate != NULL);
    return unused;
}

/* glibc's pthread_atfork is a stub in each library, which calls this. */
typedef int register_fn(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *);
register_fn register_handlers __asm__("__register_atfork");

int register_handlers(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner)
{
    int error =
        ((register_fn *)dlsym(RTLD_NEXT, "__register_atfork"))(prepare, parent, child, owner);
    if (is_armed) {
        is_armed = false;
        pthread_join(start_thread(fork_and_use, NULL), NULL);
    }
    return error;
}

static void use_jit(void)
{
    unspool_jit_remove(&is_armed);
}

static void use_dynamic_info(void)
{
    static unw_dyn_info_t info;
    _U_dyn_register(&info);
}

static void use_registry(void)
{
    unspool_set_memory_limit(1 << 20);
}

int main(int argc, char **argv)
{
    must(argc == 2);
    first_use = !strcmp(argv[1], "jit")        ? use_jit
                : !strcmp(argv[1], "registry") ? use_registry
                                               : use_dynamic_info;
    is_armed = true;
    first_use();
    puts("no fork handlers were installed");
    return 1;
}
