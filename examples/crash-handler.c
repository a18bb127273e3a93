/* A crash handler that prints a named stack, even after a stack overflow or with a ruined heap.
 *
 *     cc -O2 crash-handler.c $(pkg-config --cflags --libs unspool)
 *     ./a.out [store | call | overflow | abort]
 *
 * The handler only traces, which is safe anywhere. Naming is not, so a helper process does it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <unspool.h>

enum { MAX_FRAMES = 32 };

struct crash {
    int signal, count;
    enum unspool_end end;
    void *ips[MAX_FRAMES];
    uint8_t flags[MAX_FRAMES];
};

static int helper;

static void on_crash(int number, siginfo_t *info, void *ucontext)
{
    struct crash crash = {.signal = number};
    char done;
    (void)info;
    crash.count = unspool_trace(ucontext, 0, crash.ips, crash.flags, MAX_FRAMES, &crash.end);
    /* Wait, so that the helper can still see our modules. Then die of the same signal. */
    if (send(helper, &crash, sizeof crash, MSG_NOSIGNAL) > 0)
        recv(helper, &done, 1, 0);
    raise(number);
}

static void print_crash(int pid, const struct crash *crash)
{
    unspool_space *space;
    if (unspool_space_open_pid(pid, &space) != 0)
        space = NULL;
    fprintf(stderr, "%s\n", strsignal(crash->signal));
    for (int i = 0; i < crash->count; i++) {
        /* A return address lies just after its call, which may be in another function. */
        uint64_t address = (uintptr_t)crash->ips[i] - !(crash->flags[i] & UNSPOOL_FRAME_EXACT);
        struct unspool_location at;
        fprintf(stderr, "#%-2d 0x%012" PRIxPTR, i, (uintptr_t)crash->ips[i]);
        if (space && unspool_space_locate(space, address, &at, sizeof at) == 0 && at.module)
            fprintf(stderr, " %s (%s+0x%" PRIx64 ")", at.symbol ? at.symbol : "?", at.module,
                    at.elf_address);
        fputs(crash->flags[i] & UNSPOOL_FRAME_GUESSED ? " [guessed]\n" : "\n", stderr);
    }
    fprintf(stderr, "%s\n", unspool_end_text(crash->end));
    unspool_space_free(space);
}

/* Call it early, before any threads. Each further thread needs its own sigaltstack. */
static int install_crash_handler(void)
{
    int ends[2], program = getpid();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        struct crash crash;
        close(ends[0]);
        if (recv(ends[1], &crash, sizeof crash, 0) == sizeof crash)
            print_crash(program, &crash);
        _exit(0);
    }
    close(ends[1]);
    helper = ends[0];

    static char stack[1 << 16];
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    if (pid < 0 || sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0)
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

__attribute__((noinline)) static int misbehave(const char *how)
{
    if (strcmp(how, "store") == 0)
        *nowhere = 1;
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
