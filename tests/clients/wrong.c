/* Stands in for libunspool. Once in a while, WRONG spoils a frame and SHORT loses the last. */
#include <execinfo.h>
#include <string.h>

int unspool_backtrace(void **ips, int max)
{
    enum { ROOM = 512 };
    static __thread int calls;
    void *all[ROOM];
    int depth = backtrace(all, max < ROOM ? max + 1 : ROOM) - 1;
    memcpy(ips, all + 1, depth * sizeof *ips);
#if defined(SHORT)
    depth -= ++calls % 500 == 0;
#elif defined(WRONG)
    ips[depth / 2] = (char *)ips[depth / 2] + (++calls % 500 == 0);
#else
    (void)calls;
#endif
    return depth;
}
