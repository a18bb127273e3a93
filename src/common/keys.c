#include "common/keys.h"

#include "common/cold.h"

HOT_DATA _Atomic unsigned char usp_keys;

bool usp_keys_find(void)
{
    bool has_keys = host_has_keys();
    usp_keys = has_keys ? KEYS_PRESENT : KEYS_ABSENT;
    return has_keys;
}
