/* Exceptions restore d8 to d15 and x19 to x28, also across SVE frames and signal frames. */
#include <csignal>
#include <cstdio>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

#include "support/shadow.h"

static volatile long seed = 3;
static int destroyed;

struct Counted {
    ~Counted()
    {
        destroyed++;
    }
};

static FRAME void throws()
{
    throw 1L;
}

static FRAME void faults()
{
    struct sigaction action = {};
    action.sa_handler = [](int) { throws(); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    void (*volatile hidden)(int) = reinterpret_cast<void (*)(int)>(reinterpret_cast<void *>(raise));
    hidden(SIGUSR1);
}

static FRAME void clobbers_all(void (*next)())
{
    Counted counted;
    asm volatile("movi d8, #0; movi d11, #0; movi d15, #0; mov x19, #0; mov x24, #0; mov x28, #0" ::
                     : "d8", "d11", "d15", "x19", "x24", "x28");
    next();
}

static FRAME void clobbers_a_few(void (*next)())
{
    asm volatile("mov x19, #0; mov x20, #0; mov x21, #0" ::: "x19", "x20", "x21");
#ifdef __ARM_FEATURE_SVE
    svint64_t vector = svdup_s64(seed);
    asm volatile("" : : "r"(&vector) : "memory");
#endif
    clobbers_all(next);
    asm volatile("");
}

static FRAME bool survives(void (*next)())
{
    long a = seed, b = seed * 3, c = seed * 5, d = seed * 7, e = seed * 11, f = seed * 13;
    double x = 0.5 * double(seed), y = 0.25 * double(seed), z = 2.5 * double(seed),
           w = 4.0 * double(seed);
    try {
        clobbers_a_few(next);
    } catch (long thrown) {
        return thrown == 1 && a == 3 && b == 9 && c == 15 && d == 21 && e == 33 && f == 39 &&
               x == 1.5 && y == 0.75 && z == 7.5 && w == 12;
    }
    return false;
}

int main()
{
    int right = 0;
    for (int round = 0; round < 3; round++)
        right += survives(throws) + survives(faults);
    printf("%d of 6 right, %d destroyed\n", right, destroyed);
    return right != 6 || destroyed != 6;
}
