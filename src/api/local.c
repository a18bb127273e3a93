/* The calls on this process that need no registers; entry.S has the others. */
#include "common/checkers.h"
#include "ids/stacks.h"
#include "local/prepared.h"
#include "local/trace.h"
#include "remote/modules.h"

int unspool_prepare(void)
{
    MUTE_SANITIZERS();
    return usp_prepared_build();
}

void unspool_flush(void)
{
    usp_local_flush();
}

int64_t unspool_stat(enum unspool_stat which)
{
    int64_t value = usp_local_stat(which);
    if (value < 0)
        value = usp_stacks_stat(which);
    return value >= 0 ? value : usp_modules_stat(which);
}
