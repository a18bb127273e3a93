/* The calls on this process that need no registers; entry.S has the others. */
#include "space/local.h"

void unspool_flush(void)
{
    usp_local_flush();
}

int64_t unspool_stat(enum unspool_stat which)
{
    return usp_local_stat(which);
}
