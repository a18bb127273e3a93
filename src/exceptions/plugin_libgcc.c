/* Apart from describe.c, so that a static program, which has no loader to ask, leaves it out. */
#include <dlfcn.h>
#include <errno.h>

#include "exceptions/describe.h"

/* The handle keeps it loaded. */
find_fde_fn *usp_exceptions_plugin_libgcc(void)
{
    int saved = errno;
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *find = libgcc ? dlsym(libgcc, "_Unwind_Find_FDE") : NULL;
    dlerror(); /* a failed look-up of ours is not the program's */
    errno = saved;
    return (find_fde_fn *)find;
}
