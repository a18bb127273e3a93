/* A library that traces from its constructor. The program holds the unwinder, whose own constructor
 * has not run by then. */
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
