#include "cli/record/preload.h"
#include "cli/alloc.h"
#include "cli/text.h"
#include "common/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#ifndef BINDIR
#define BINDIR "/usr/local/bin"
#define LIBDIR "/usr/local/lib"
#define LIBEXECDIR "/usr/local/libexec"
#endif

static char *folder_of(char *path)
{
    path[base_name(path) - path - 1] = '\0';
    return path;
}

/* Where `installed` is, if BINDIR is now `here`. */
static char *moved(const char *here, const char *installed)
{
    static const char bindir[] = BINDIR "/";
    size_t shared = 0;
    for (size_t i = 0; bindir[i] && bindir[i] == installed[i]; i++)
        if (bindir[i] == '/')
            shared = i;

    char *path = xstrdup(here);
    for (const char *rest = bindir + shared + 1; *rest; rest++)
        if (*rest == '/' && rest[-1] != '/' && *path)
            folder_of(path);
    char *result = xformat("%s%s", path, installed + shared);
    free(path);
    return result;
}

static char *find(const char *built, const char *installed)
{
    char *here = realpath("/proc/self/exe", NULL);
    if (!here)
        here = realpath((const char *)getauxval(AT_EXECFN), NULL);
    here = here ? folder_of(here) : xstrdup(BINDIR);

    char *places[] = {xformat("%s/%s", here, built), moved(here, installed), xstrdup(installed)};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!found && access(places[i], R_OK) == 0)
            found = places[i];
        else
            free(places[i]);
    }
    free(here);
    if (!found)
        die("cannot find %s; build or install unspool again, without --disable-shared", installed);
    return found;
}

char *find_sampler(void)
{
    return find(".libs/unspool-sampler.so", LIBEXECDIR "/unspool/unspool-sampler.so");
}

char *find_exceptions(void)
{
    return find(".libs/libunspool-exceptions.so.0", LIBDIR "/libunspool-exceptions.so.0");
}

char *find_drop_in_folder(void)
{
    return folder_of(find("lib/unspool/libunwind.so.8", LIBDIR "/unspool/libunwind.so.8"));
}

static void add_path(const char *variable, const char *path, const char *separators, int first)
{
    char *name = xstrdup(path);
    /* The loader has no quoting, so such a path goes by the name of a descriptor. */
    if (strpbrk(path, separators)) {
        int fd = open(path, O_RDONLY);
        int kept = fd < 0 ? -1 : fcntl(fd, F_DUPFD, 100);
        if (kept < 0)
            die("cannot open %s: %s", path, strerror(errno));
        close(fd);
        free(name);
        name = xformat("/proc/%d/fd/%d", getpid(), kept);
    }

    const char *old = getenv(variable);
    char *value =
        !old || !*old ? xstrdup(name) : xformat("%s:%s", first ? name : old, first ? old : name);
    setenv(variable, value, 1);
    free(value);
    free(name);
}

void preload_library(const char *path)
{
    add_path("LD_PRELOAD", path, " :", 0);
}

void search_folder_first(const char *path)
{
    add_path("LD_LIBRARY_PATH", path, ":;", 1);
}
