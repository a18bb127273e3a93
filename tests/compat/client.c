/* client [PLUGIN...]: an ordinary user of libunwind 1.6. It traces itself, also from inside each
 * plugin in turn, and never flushes. Without UNW_LOCAL_ONLY it uses all four libraries. */
#include <dlfcn.h>
#include <execinfo.h>
#include <libunwind.h>
#include <stdio.h>
#include <string.h>

#include "support/shadow.h"

enum { FRAMES_MAX = 64 };

static struct shadow notes;

/* Returns how many ways of tracing were wrong. */
static FRAME long trace(void)
{
    SHADOW_ENTER(&notes);
    void *ips[FRAMES_MAX];
    unw_context_t context;
    unw_cursor_t cursor;
    char name[16];
    unw_getcontext(&context);
    long wrong = unw_init_local(&cursor, &context) ||
                 unw_get_proc_name(&cursor, name, sizeof name, NULL) || strcmp(name, "trace") != 0;
    int count = 0;
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&ips[count++]);
    while (count < FRAMES_MAX && unw_step(&cursor) > 0);
    wrong += !shadow_matches(&notes, ips, count);
    wrong += !shadow_matches(&notes, ips, unw_backtrace(ips, FRAMES_MAX));
    return wrong + !shadow_matches(&notes, ips, backtrace(ips, FRAMES_MAX));
}

#ifdef STATIC
static long trace_in_plugin(const char *path)
{
    return path != NULL;
}
#else
static FRAME long trace_in_plugin(const char *path)
{
    static void *first;
    SHADOW_ENTER(&notes);
    SHADOW_ALLOW_GAP(&notes);
    void *library = dlopen(path, RTLD_NOW), *plugin = library ? dlsym(library, "plugin") : NULL;
    first = first ? first : plugin;
    if (!plugin || plugin != first)
        return puts("the plugins were not loaded at one address");
    long wrong = ((long (*)(long (*)(void)))plugin)(trace);
    dlclose(library);
    return wrong;
}
#endif

#ifdef UNW_LOCAL_ONLY
static long use_siblings(void)
{
    return unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_GLOBAL);
}
#else
#include <libunwind-coredump.h>
#include <libunwind-ptrace.h>
#include <unistd.h>

/* A process may read its own maps and memory, so this needs no right to trace. */
static long use_siblings(void)
{
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    void *target = _UPT_create(getpid());
    unw_proc_info_t remote, local;
    unw_word_t ip = (unw_word_t)trace + 1;
    long wrong = unw_get_proc_info_by_ip(space, ip, &remote, target) ||
                 unw_get_proc_info_by_ip(unw_local_addr_space, ip, &local, NULL) ||
                 remote.start_ip != (unw_word_t)trace || remote.end_ip != local.end_ip ||
                 remote.gp != local.gp;
    _UPT_destroy(target);
    unw_destroy_addr_space(space);
    return wrong + (_UCD_accessors.access_reg != _UCD_access_reg) +
           (_UCD_create("missing") != NULL);
}
#endif

int main(int argc, char **argv)
{
    SHADOW_ENTER(&notes);
    long wrong = trace() + use_siblings();
    for (int i = 1; i < argc; i++)
        wrong += trace_in_plugin(argv[i]);
    return wrong != 0;
}
