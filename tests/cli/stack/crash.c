/* crash fault|sent|overflow|tangle: dies in that way. */
#include <signal.h>
#include <string.h>

static volatile unsigned effect;

static inline __attribute__((always_inline)) void store(volatile int *place)
{
    *place = 1; /* the line of store */
}

__attribute__((noinline)) void fault(volatile int *place)
{
    store(place); /* the line of fault */
}

/* With bits to shift, the calls come in an order that has no short period. */
__attribute__((noinline)) void descend(unsigned bits) /* NOLINT(misc-no-recursion) */
{
    if (bits & 1) {
        descend(bits >> 1 ^ 0xedb88320);
        effect++;
    } else if (bits || effect != 77) {
        descend(bits >> 1);
        effect *= 3;
    }
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[argc - 1], "fault"))
        fault((int *)(0x1232L + argc));
    else if (!strcmp(argv[argc - 1], "sent"))
        raise(SIGSEGV);
    else
        descend(!strcmp(argv[argc - 1], "tangle"));
    return (int)effect;
}
