/* A short benchmark with no assembly, for machines that the full one does not run on.
 *
 *   unspool-levels LIBUNSPOOL                        nanoseconds per level, beside the peers'
 *   unspool-levels LIBUNSPOOL UNWINDER STACK TRACES  only takes the traces, for a counter outside
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unwind.h>

enum { DEPTH = 30, FRAMES_MAX = 64, ROUNDS = 21, TRACES = 2000 };
enum { NONE, UNSPOOL, LIBUNWIND, LIBGCC, UNWINDERS };

typedef int trace_fn(void **ips, int max);

static const char *const names[UNWINDERS] = {"none", "unspool", "libunwind", "libgcc"};
static const char *const stacks[] = {"repeated", "random"};
static trace_fn *unwinders[UNWINDERS], *chosen;
static void *ips[FRAMES_MAX];
static int count;
static long repeats; /* of the trace, in each stack */

static int trace_nothing(void **unused, int max)
{
    (void)unused;
    return max;
}

static _Unwind_Reason_Code note(struct _Unwind_Context *context, void *stored)
{
    int *index = stored;
    void *ip = (void *)_Unwind_GetIP(context);
    if (!ip || *index == FRAMES_MAX)
        return _URC_END_OF_STACK;
    if (++*index > 0)
        ips[*index - 1] = ip;
    return _URC_NO_REASON;
}

static int trace_by_libgcc(void **unused, int max)
{
    (void)unused, (void)max;
    int stored = -1;
    _Unwind_Backtrace(note, &stored);
    return stored;
}

/* Each two bits of `path` choose the next function. They differ in their frames. */
typedef void level_fn(uint64_t path, int left);
static level_fn *const levels[4];

#define LEVEL(name, bytes)                                              \
    static __attribute__((noinline)) void name(uint64_t path, int left) \
    {                                                                   \
        char locals[bytes];                                             \
        if (left)                                                       \
            levels[path % 4](path / 4, left - 1);                       \
        for (long i = 0; !left && i < repeats; i++)                     \
            count = chosen(ips, FRAMES_MAX);                            \
        __asm__ volatile("" : : "r"(locals) : "memory");                \
    }
LEVEL(tiny, 8)
LEVEL(small, 40)
LEVEL(medium, 100)
LEVEL(wide, 300)
static level_fn *const levels[4] = {tiny, small, medium, wide};

/* Returns nanoseconds. */
static __attribute__((noinline)) double run(int unwinder, bool is_random, long traces)
{
    struct timespec start, end;
    uint64_t path = 0x2545f4914f6cdd1d;
    chosen = unwinders[unwinder];
    repeats = is_random ? 1 : traces;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < traces; i += repeats) {
        path = path * 6364136223846793005 + 1442695040888963407;
        tiny(path >> 4, DEPTH - 1);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[ROUNDS])
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

/* libunwind 1.6 gives the byte before a return address here. */
static bool are_same_frames(void *const *ours)
{
    for (int i = 0; i < count; i++)
        if ((uintptr_t)ours[i] - (uintptr_t)ips[i] > 1)
            return false;
    return true;
}

/* A peer that finds other frames than unspool gets no figure. */
static void print_row(bool is_random)
{
    double costs[UNWINDERS][ROUNDS], ratios[UNWINDERS][ROUNDS];
    void *ours[FRAMES_MAX];
    int our_count = 1;
    bool agrees[UNWINDERS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        for (volatile int i = NONE; i < UNWINDERS; i++) {
            costs[i][round] = unwinders[i] ? run(i, is_random, TRACES) : 0;
            if (i == NONE || !unwinders[i])
                continue;
            if (i == UNSPOOL)
                memcpy(ours, ips, (our_count = count) * sizeof *ips);
            agrees[i] = count == our_count && count > DEPTH && are_same_frames(ours);
            costs[i][round] = (costs[i][round] - costs[NONE][round]) / TRACES / our_count;
            ratios[i][round] = costs[i][round] / costs[UNSPOOL][round];
        }
    }
    printf("%-9s unspool %.1f", stacks[is_random], median(costs[UNSPOOL]));
    for (int i = LIBUNWIND; i < UNWINDERS; i++)
        if (agrees[i])
            printf(", %s %.1f (%.1fx)", names[i], median(costs[i]), median(ratios[i]));
        else
            printf(", %s %s", names[i], unwinders[i] ? "finds other frames" : "is absent");
    putchar('\n');
}

static trace_fn *load(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    return library ? (trace_fn *)dlsym(library, name) : NULL;
}

int main(int argc, char **argv)
{
    unwinders[NONE] = trace_nothing;
    unwinders[UNSPOOL] = argc == 2 || argc == 5 ? load(argv[1], "unspool_backtrace") : NULL;
    unwinders[LIBUNWIND] = load("libunwind.so.8", "unw_backtrace");
    unwinders[LIBGCC] = trace_by_libgcc;
    if (argc == 2 && unwinders[UNSPOOL]) {
        puts("Nanoseconds per level, in stacks 30 deep:");
        print_row(false);
        print_row(true);
        return 0;
    }
    for (int i = NONE; i < UNWINDERS && unwinders[UNSPOOL]; i++) {
        if (unwinders[i] && !strcmp(argv[2], names[i])) {
            run(i, !strcmp(argv[3], stacks[true]), strtol(argv[4], NULL, 10));
            printf("%d\n", count);
            return 0;
        }
    }
    fputs("usage: unspool-levels LIBUNSPOOL [UNWINDER STACK TRACES]; each library must load\n",
          stderr);
    return 2;
}
