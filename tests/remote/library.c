/* Two exported frames between the target's own. */
#include "support/shadow.h"

FRAME void library_inner(struct shadow *shadow, void (*next)(struct shadow *))
{
    SHADOW_ENTER(shadow);
    next(shadow);
}

FRAME void library_outer(struct shadow *shadow, void (*next)(struct shadow *))
{
    SHADOW_ENTER(shadow);
    library_inner(shadow, next);
}
