/* With UNCOUNTED in the environment, the library cannot find the loader's counts, as with musl. */
#pragma once
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

struct visit {
    int (*callback)(struct dl_phdr_info *info, size_t size, void *arg);
    void *arg;
};

static int visit_with_other_counts(struct dl_phdr_info *info, size_t size, void *visit)
{
    struct dl_phdr_info changed = *info;
    changed.dlpi_adds += 1ULL << 40;
    return ((struct visit *)visit)->callback(&changed, size, ((struct visit *)visit)->arg);
}

int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *info, size_t size, void *arg), void *arg)
{
    __typeof__(dl_iterate_phdr) *next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    return getenv("UNCOUNTED") ? next(visit_with_other_counts, &(struct visit){callback, arg})
                               : next(callback, arg);
}
