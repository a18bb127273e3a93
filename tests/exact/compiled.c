/* Work for the oracle: the frames that compilers and linkers make. */
#include <alloca.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "oracle.h"

/* Unlike FRAME, this leaves tail calls to the compiler. */
#define APART __attribute__((noinline))

static volatile long unknown = 3;

static FRAME long leaf(long n)
{
    return n * unknown;
}

static FRAME long saves_every_register(long n)
{
    long a = leaf(n), b = leaf(a), c = leaf(b), d = leaf(c), e = leaf(d), f = leaf(e);
    return leaf(f) + a * b + c * d + e * f;
}

static FRAME long exits_early(long n)
{
    if (n <= 0)
        return 1;
    return exits_early(n - 1) * leaf(n) + n;
}

static FRAME long takes_many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    return leaf(a + b + c + d + e + f) + g + h + i;
}

static FRAME long takes_any(int count, ...)
{
    va_list list;
    va_start(list, count);
    long sum = 0;
    while (count--)
        sum += leaf(va_arg(list, long));
    va_end(list);
    return sum;
}

static FRAME long has_large_frame(long n)
{
    char locals[200000];
    KEEP(&locals[0]);
    return leaf(n) + 1;
}

static FRAME long switches(long n)
{
    switch (n) {
    case 0:
        return leaf(n) + n;
    case 1:
        return exits_early(n) - n;
    case 2:
        return 7;
    case 3:
        return leaf(leaf(n)) ^ n;
    case 4:
        return saves_every_register(n) * n;
    case 5:
        return unknown;
    default:
        return leaf(2) | n;
    }
}

/* The compiler describes where it saves vector registers. */
#ifdef __x86_64__
static FRAME __attribute__((ms_abi)) long saves_vectors(long n)
{
    return leaf(n) + 1;
}
#else
static FRAME long saves_vectors(long n)
{
    double a = 0.5 * (double)unknown, b = 0.25 * (double)unknown;
    return (long)((double)leaf(n) * a + b);
}
#endif

static void calls(void)
{
    long n = unknown;
    KEEP(saves_every_register(n) + exits_early(n) + has_large_frame(n) + saves_vectors(n));
    KEEP(takes_many(n, n, n, n, n, n, leaf(n), n, leaf(1)) + takes_any(2, n, n));
    for (long i = 0; i < n + 4; i++)
        KEEP(switches(i));
}

static APART long jumps_through_pointer(long n)
{
    static long (*volatile pointer)(long) = saves_every_register;
    return pointer(leaf(n) + n);
}

static APART long jumps(long n)
{
    return jumps_through_pointer(leaf(n) + n);
}

static void tail_calls(void)
{
    KEEP(jumps(unknown));
}

static FRAME long allocates(long n)
{
    long sum = 0;
    for (long i = 1; i <= n; i++) {
        char *block = alloca(i * 1000);
        KEEP(block);
        sum += saves_every_register(i);
    }
    return sum;
}

static FRAME long has_variable_array(long n)
{
    long array[n];
    KEEP(&array[0]);
    return allocates(n) + n;
}

static void variable_frames(void)
{
    KEEP(has_variable_array(unknown));
}

static FRAME long aligns(long n)
{
    _Alignas(128) char block[128];
    KEEP(&block[0]);
    return saves_every_register(n) + n;
}

/* Here gcc reaches the caller's frame through a register of its own. */
static FRAME long aligns_and_allocates(long n)
{
    _Alignas(64) char block[64];
    char *more = alloca(n * 16);
    KEEP(&block[0]);
    KEEP(more);
    return aligns(n) + takes_many(n, n, n, n, n, n, n, n, n) + n;
}

static void realigned_frames(void)
{
    KEEP(aligns_and_allocates(unknown));
}

static FRAME __attribute__((cold)) long rare(long n)
{
    return leaf(n) + 1;
}

static FRAME long has_cold_part(long n)
{
    long sum = leaf(n);
    if (__builtin_expect(sum > 0, 0))
        sum += rare(sum) * rare(n);
    return leaf(sum) + n;
}

static void cold_parts(void)
{
    KEEP(has_cold_part(unknown));
}

static FRAME _Noreturn void never_returns(long n)
{
    KEEP(leaf(n) + leaf(n + 1));
    oracle_escape();
}

static FRAME void ends_in_a_call(void)
{
    never_returns(leaf(unknown));
}

/* The first call of each goes through the lazy binder, if the program was linked for that. */
static void plt(void)
{
    for (int i = 0; i < 2; i++)
        KEEP(getppid() + getpgrp());
}

static void vdso(void)
{
    for (int i = 0; i < 5; i++) {
        struct timeval now;
        struct timespec spec;
        gettimeofday(&now, NULL);
        clock_gettime(i % 2 ? CLOCK_MONOTONIC_COARSE : CLOCK_THREAD_CPUTIME_ID, &spec);
        KEEP(time(NULL));
    }
}

/* Runs the loader, and a library's _init, _fini and crt helpers. */
static void loading(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_LAZY);
    if (!plugin || dlclose(plugin))
        abort();
}

void _init(void), _fini(void);
extern void (*const __init_array_end[])(void), (*const __fini_array_start[])(void);

/* The same functions of this program, which do nothing that cannot be done twice. */
static void crt(void)
{
    _init();
    void (*const *volatile last)(void) = __init_array_end;
    last[-1]();
    __fini_array_start[0]();
    _fini();
}

const struct work works[] = {{"calls", calls, false},
                             {"tail-calls", tail_calls, false},
                             {"alloca", variable_frames, false},
                             {"realigned", realigned_frames, false},
                             {"cold", cold_parts, false},
                             {"noreturn", ends_in_a_call, false},
                             {"plt", plt, false},
                             {"vdso", vdso, false},
                             {"crt", crt, false},
                             {"loading", loading, false},
                             {0}};
