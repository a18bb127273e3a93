/* dear one|brief: works below so many generated frames that each sample takes milliseconds, in one
 * thread beside a shallow one, or in 100 threads in turn. Prints, in milliseconds, the deep
 * threads' own time, the time that vanished between two looks at the clock, and the longest such
 * gap. */
#include "spin.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { DEPTH = 16000, GAP = 500 };

static void (*descend)(int depth, void (*then)(void));
static int64_t wanted, own, lost, longest;

FRAME static void deep(void)
{
    int64_t last = cpu_microseconds();
    for (int64_t goal = own + wanted; own < goal && lost < 2000000;) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        int64_t now = cpu_microseconds(), gap = now - last;
        *(gap > GAP ? &lost : &own) += gap;
        longest = gap > longest ? gap : longest;
        last = now;
    }
}

FRAME static void shallow(void)
{
    spin(200);
}

static void *run(void *is_deep)
{
    if (is_deep)
        descend(DEPTH, deep);
    else
        shallow();
    return NULL;
}

int main(int argc, char **argv)
{
    /* 0: push %rbp; mov %rsp,%rbp; dec %edi; jz 1f; call 0b; pop %rbp; ret
     * 1: call *%rsi; pop %rbp; ret */
    static const unsigned char bytes[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x74,
                                          0x07, 0xe8, 0xf3, 0xff, 0xff, 0xff, 0x5d,
                                          0xc3, 0xff, 0xd6, 0x5d, 0xc3};
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED && argc > 1);
    descend = (void (*)(int, void (*)(void)))memcpy(code, bytes, sizeof bytes);

    int count = strcmp(argv[1], "brief") == 0 ? 100 : 1;
    pthread_t thread, other;
    wanted = 400000 / count;
    REQUIRE(pthread_create(&other, NULL, run, NULL) == 0);
    for (int i = 0; i < count; i++) {
        REQUIRE(pthread_create(&thread, NULL, run, code) == 0);
        pthread_join(thread, NULL);
    }
    pthread_join(other, NULL);
    printf("%d %d %d\n", (int)(own / 1000), (int)(lost / 1000), (int)(longest / 1000));
    return 0;
}
