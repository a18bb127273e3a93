#include "sample.h"

#define TEN(step) step step step step step step step step step step

void discarded(int value);
int outer(int value);

/* Nothing calls it. Left at address 0, its DWARF is long enough to cover the program's real code.
 */
void discarded(int value)
{
#ifdef LONG
    TEN(TEN(innermost(value); __asm__ volatile(".skip 100, 0x90");))
#endif
    middle(value);
}

static __attribute__((cold, noinline)) void complain(int value)
{
    innermost(-value);
}

__attribute__((noinline)) int outer(int value)
{
    if (sink == 1234) {
        complain(value);
        middle(sink);
    }
    middle(value); /* OUTER */
    return sink;
}

int main(int argc, char **argv)
{
    (void)argv;
    struct shared shared = {.first = argc};
    return outer(argc) + other(&shared);
}
