#include "cli/profile/debuginfo.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/intern.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *search_path;
static bool has_servers;

/* Numbered as `build_ids`, which are in hexadecimal. */
static struct module {
    char *name;
    bool has_lines, lacks_part;
    bool was_asked, was_asked_for_part;
} * modules;
static struct intern build_ids;
static size_t module_capacity;

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* As debuginfod-client-config(7) says. */
static char *cache_directory(void)
{
    const char *chosen = setting("DEBUGINFOD_CACHE_PATH"), *caches = setting("XDG_CACHE_HOME");
    const char *home = setting("HOME") ? setting("HOME") : "/";
    char *path = chosen ? xstrdup(chosen) : xformat("%s/.debuginfod_client_cache", home);
    if (chosen || access(path, F_OK) == 0)
        return path;
    free(path);
    return caches ? xformat("%s/debuginfod_client", caches)
                  : xformat("%s/.cache/debuginfod_client", home);
}

static void search_again(void)
{
    if (unspool_set_debug_path(search_path) != 0)
        die("out of memory");
}

void debuginfo_search(const char *directories)
{
    char *cache = cache_directory();
    free(search_path);
    search_path = xformat("%s/usr/lib/debug:%s", directories, cache);
    free(cache);
    has_servers = setting("DEBUGINFOD_URLS");
    search_again();
}

void debuginfo_search_under(const char *root)
{
    char *directory = root ? xformat("%s/usr/lib/debug:", root) : xstrdup("");
    debuginfo_search(directory);
    free(directory);
}

bool debuginfo_may_fetch(void)
{
    return has_servers;
}

void debuginfo_note(const struct unspool_source *source)
{
    bool is_usable =
        !source->error || source->error == -UNSPOOL_ENOLINES || source->error == -UNSPOOL_ENOPART;
    if (source->is_inlined || !source->build_id_size || !is_usable || !debuginfo_may_fetch())
        return;
    char *hex = hex_text(source->build_id, source->build_id_size);
    uint32_t known = build_ids.count, id = intern_add(&build_ids, hex, strlen(hex));
    free(hex);
    if (id == known) {
        modules = xreserve(modules, &module_capacity, id + 1, sizeof *modules);
        modules[id] = (struct module){.name = xstrdup(source->module ? source->module : "")};
    }
    modules[id].has_lines |= source->error != -UNSPOOL_ENOLINES;
    modules[id].lacks_part |= source->error == -UNSPOOL_ENOPART;
}

static int note_source(void *arg, const struct unspool_source *source)
{
    (void)arg;
    debuginfo_note(source);
    return 0;
}

void debuginfo_probe(const unspool_space *space, uint64_t address)
{
    if (debuginfo_may_fetch())
        unspool_space_lookup(space, address, note_source, NULL);
}

/* ---- libdebuginfod, which is loaded late: it brings some thirty libraries with it ---- */

static struct {
    bool was_tried;
    void *client; /* null if it cannot be used */
    int (*find_debuginfo)(void *client, const void *id, int id_size, char **path);
    int (*find_section)(void *client, const void *id, int id_size, const char *name, char **path);
} library;

/* `record` keeps these signals blocked, so that they cannot cost it the profile. */
static bool is_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

typedef int progress_fn(void *client, long done, long total);

static int should_cancel(void *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    return is_interrupted();
}

static bool load_library(void)
{
    if (library.was_tried)
        return library.client;
    library.was_tried = true;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle) {
        warning("DEBUGINFOD_URLS is set, but nothing is fetched; install libdebuginfod");
        return false;
    }
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
    library.find_section = dlsym(handle, "debuginfod_find_section");
    library.client = ((void *(*)(void))dlsym(handle, "debuginfod_begin"))();
    void (*set_progress)(void *, progress_fn *) = dlsym(handle, "debuginfod_set_progressfn");
    if (library.client)
        set_progress(library.client, should_cancel);
    return library.client;
}

/* An id of size 0 is in hexadecimal. A server that fails is not waited for again. */
static bool fetch(const struct module *module, const void *id, size_t size)
{
    progress("fetching debug information for %s", module->name);
    int fd = library.find_debuginfo(library.client, id, (int)size, NULL);
    progress_clear();
    if (fd >= 0)
        return close(fd) == 0;
    if (is_interrupted()) {
        warning("interrupted: no more debug information is fetched");
        library.client = NULL;
    } else if (fd != -ENOENT && fd != -EFBIG) {
        warning("cannot fetch debug information for %s: %s; check DEBUGINFOD_URLS", module->name,
                strerror(-fd));
        library.client = NULL;
    }
    return false;
}

/* The file that dwz shares has its own build-id, which follows a path in this section. */
static bool fetch_part(const struct module *module, const char *hex)
{
    char link[PATH_MAX];
    int fd = library.find_section
                 ? library.find_section(library.client, hex, 0, ".gnu_debugaltlink", NULL)
                 : -1;
    if (fd < 0)
        return false;
    ssize_t size = pread(fd, link, sizeof link, 0);
    close(fd);
    ssize_t skipped = size > 0 ? (ssize_t)strnlen(link, size) + 1 : 0;
    return skipped < size && fetch(module, link + skipped, size - skipped);
}

bool debuginfo_fetch(void)
{
    bool has_more = false;
    for (uint32_t i = 0; i < build_ids.count; i++) {
        struct module *module = &modules[i];
        if (!module->has_lines && !module->was_asked && load_library()) {
            module->was_asked = true;
            has_more |= fetch(module, intern_key(&build_ids, i), 0);
        } else if (module->lacks_part && !module->was_asked_for_part && load_library()) {
            module->was_asked_for_part = true;
            has_more |= fetch_part(module, intern_key(&build_ids, i));
        }
    }
    if (has_more)
        search_again();
    return has_more;
}
