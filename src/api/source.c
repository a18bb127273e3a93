/* The calls of unspool.h for source lines. */
#include <errno.h>

#include "image/decompressors.h"
#include "local/source.h"
#include "remote/source.h"

int unspool_lookup(const void *address, unspool_source_fn *visit, void *arg)
{
    return visit ? usp_local_source((uintptr_t)address, visit, arg) : -EINVAL;
}

int unspool_space_lookup(const unspool_space *space, uint64_t address, unspool_source_fn *visit,
                         void *arg)
{
    return space && visit ? usp_remote_source(space, address, visit, arg) : -EINVAL;
}

int unspool_set_debug_path(const char *directories)
{
    int error = usp_debug_path_set(directories);
    if (!error)
        usp_modules_drop_all_data();
    return error;
}

int unspool_load_decompressors(void)
{
    static const int lacks[] = {-UNSPOOL_ENOZLIB, -UNSPOOL_ENOZSTD, -UNSPOOL_ENOLZMA};
    int error = 0;
    usp_decompressors_forget_missing();
    for (size_t i = 0; i < COUNT_OF(lacks); i++)
        if (!usp_decompressor_load(lacks[i]) && !error)
            error = lacks[i];
    return error;
}
