/* A client of libunwind that says which file it got. */
#include <dlfcn.h>
#include <stdio.h>

int unw_backtrace(void **ips, int max);

int main(void)
{
    void *ips[8];
    Dl_info info;
    if (!dladdr(dlsym(RTLD_DEFAULT, "unw_backtrace"), &info))
        return 1;
    printf("%s\n", info.dli_fname);
    return unw_backtrace(ips, 8) < 2;
}
