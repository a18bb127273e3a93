#include "common/keys.h"

_Atomic unsigned char usp_keys;

bool usp_keys_find(void)
{
    bool has_keys = host_has_keys();
    usp_keys = has_keys ? KEYS_PRESENT : KEYS_ABSENT;
    return has_keys;
}
