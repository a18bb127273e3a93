/* Frames for host.c to pass through. SPELLING renames the static one, and changes nothing else. */
#include "support/shadow.h"

#ifndef SPELLING
#define SPELLING library_first
#endif

typedef void callback(struct shadow *shadow);

/* Not SHADOW_ENTER: that would put the name among the bytes that are loaded. */
static FRAME void SPELLING(struct shadow *shadow, callback *next)
{
    volatile char filler[200] = {0};
    shadow_push(shadow, (uintptr_t)__builtin_return_address(0), "?static");
    next(shadow);
    shadow_pop(shadow);
    (void)filler[0];
}

FRAME void library_call(struct shadow *shadow, callback *next)
{
    SHADOW_ENTER(shadow);
    SPELLING(shadow, next);
}
