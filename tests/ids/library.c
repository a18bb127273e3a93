/* Builds whose NAMEs are equally long load the same bytes. */
#include <stdint.h>

static __attribute__((noinline)) int32_t NAME(int32_t (*next)(void))
{
    volatile int32_t result = next();
    return result;
}

int32_t enter(int32_t (*next)(void))
{
    volatile int32_t result = NAME(next);
    return result;
}
