/* Inlined into both of the sample's units. Scripts find lines by the words in their comments. */
extern volatile int sink;

static inline __attribute__((always_inline)) void innermost(int value)
{
    __asm__ volatile("mark%=: nop" : : "r"(value)); /* INNERMOST */
    sink = value;
}

static inline __attribute__((always_inline)) void middle(int value)
{
    for (int i = 0; i < value; i++)
        innermost(i * sink); /* MIDDLE */
}

struct shared {
    int first, second, third, fourth;
    struct shared *next, *previous;
};

int other(const struct shared *shared);
