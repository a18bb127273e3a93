/* A client of libunwind that says which file it got. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

int unw_backtrace(void **ips, int max);

int main(void)
{
    void *ips[8];
    Dl_info info;
    if (!dladdr(dlsym(RTLD_DEFAULT, "unw_backtrace"), &info))
        return 1;
    char path[PATH_MAX];
    puts(realpath(info.dli_fname, path) ? path : info.dli_fname);
    return unw_backtrace(ips, 8) < 2;
}
