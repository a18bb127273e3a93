#include "sample.h"

volatile int sink;

int other(const struct shared *shared)
{
    for (; shared; shared = shared->next)
        middle(shared->first + sink);
    return sink;
}
