/* A crash handler that prints the stack with source lines, even after a stack overflow or with a
 * ruined heap.
 *
 *     cc -O2 -g crash-handler.c $(pkg-config --cflags --libs unspool)
 *     ./a.out [store | call | overflow | abort]
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unspool.h>

static void on_crash(int number, siginfo_t *info, void *ucontext)
{
    (void)info;
    unspool_print(STDERR_FILENO, ucontext);
    raise(number); /* SA_RESETHAND has removed the handler, so we die of the same signal */
}

/* Each further thread needs its own sigaltstack, or its overflow goes unreported. */
static int install_crash_handler(void)
{
    /* Optional: the system's debug files need zlib, which a handler cannot load. */
    unspool_load_decompressors();

    static char stack[32 << 10];
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0)
        return -1;
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        sigaction(fatal[i], &action, NULL);
    return 0;
}

/* The rest is a program with four bugs. */

static int *volatile nowhere = (int *)16;
static void (*volatile nothing)(void);
static volatile int endless = 1;

__attribute__((noinline)) static int recurse(void)
{
    volatile int local = endless;
    return local ? recurse() + local : 0;
}

static inline void store(int *place)
{
    *place = 1;
}

__attribute__((noinline)) static int misbehave(const char *how)
{
    if (strcmp(how, "store") == 0)
        store(nowhere);
    else if (strcmp(how, "call") == 0)
        nothing();
    else if (strcmp(how, "overflow") == 0)
        endless = recurse();
    else if (strcmp(how, "abort") == 0)
        abort();
    return endless;
}

int main(int argc, char **argv)
{
    if (install_crash_handler() != 0) {
        perror("cannot install the crash handler");
        return 1;
    }
    if (misbehave(argc > 1 ? argv[1] : "store"))
        fputs("usage: crash-handler [store | call | overflow | abort]\n", stderr);
    return 2;
}
