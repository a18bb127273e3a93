/* A library that traces from its constructor. It does not depend on ours, so the link order can
 * make it run first. */
#include <stdlib.h>

#include "support/probe.h"

static __attribute__((constructor)) FRAME void construct(void)
{
    static struct shadow stack;
    struct shadow *shadow = &stack;
    SHADOW_ENTER(shadow);
    probe(shadow);
    if (probe_verdict())
        exit(1);
}
