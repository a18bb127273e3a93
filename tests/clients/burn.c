/* Three calls below main, leaks a block of 123,456 bytes and burns the given milliseconds of CPU
 * time. Prints the return addresses into middle, outer and main, which the compiler knows. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noinline)) void

static void *returns[3];
static void *volatile block;
static volatile long spins;
static clock_t budget;

FRAME inner(void)
{
    block = malloc(123456);
    while (clock() < budget)
        for (int i = 0; i < 100000; i++)
            spins++;
    returns[0] = __builtin_return_address(0);
}

FRAME middle(void)
{
    inner();
    returns[1] = __builtin_return_address(0);
}

FRAME outer(void)
{
    middle();
    returns[2] = __builtin_return_address(0);
}

int main(int argc, char **argv)
{
    budget = clock() + (argc > 1 ? strtol(argv[1], NULL, 10) : 0) * (CLOCKS_PER_SEC / 1000);
    outer();
    printf("%p %p %p\n", returns[0], returns[1], returns[2]);
    return 0;
}
