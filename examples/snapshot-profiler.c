/* A sampling profiler that runs no code in its target, which may be static. It copies the registers
 * and stack of each running thread, unwinds them here, and prints one folded stack a sample. It
 * follows threads, dlopen and exec.
 *
 *     cc -O2 snapshot-profiler.c $(pkg-config --cflags --libs unspool)
 *     ./a.out COMMAND [ARGUMENT...] > profile.folded
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool.h>

enum { PERIOD_MICROSECONDS = 5000, STACK_COPY = 65536, MAX_THREADS = 1024, MAX_FRAMES = 1024 };

static void print_sample(const unspool_space *space, const struct unspool_state *state)
{
    uint64_t ips[MAX_FRAMES];
    uint8_t flags[MAX_FRAMES];
    enum unspool_end end;
    int count = unspool_space_unwind_state(space, state, ips, flags, MAX_FRAMES, &end);

    if (end != UNSPOOL_END_ROOT)
        printf("[%s];", unspool_end_text(end));
    for (int i = count - 1; i >= 0; i--) {
        struct unspool_location at;
        /* Look up the call before a return address. None comes before a signal's trampoline, which
         * is the frame before the interrupted one. */
        uint8_t both = flags[i] | (i + 1 < count ? flags[i + 1] : 0);
        uint64_t address = ips[i] - !(both & UNSPOOL_FRAME_EXACT);
        if (unspool_space_locate(space, address, &at, sizeof at) == 0 && at.symbol)
            printf("%s", at.symbol);
        else
            printf("0x%" PRIx64, address);
        putchar(i ? ';' : ' ');
    }
    puts("1");
}

static void sample(unspool_space *space)
{
    static struct unspool_thread threads[MAX_THREADS];
    static char stack[STACK_COPY];
    struct unspool_state state = {.size = sizeof state};
    int count = unspool_space_threads(space, threads, MAX_THREADS, sizeof *threads);

    unspool_space_refresh(space);
    for (int i = 0; i < count && i < MAX_THREADS; i++)
        if (threads[i].state == 'R' &&
            unspool_space_capture(space, threads[i].tid, 0, stack, sizeof stack, &state) == 0)
            print_sample(space, &state);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: snapshot-profiler COMMAND [ARGUMENT...]\n", stderr);
        return 2;
    }
    pid_t pid = fork();
    if (pid == 0)
        execvp(argv[1], argv + 1);
    if (pid <= 0) {
        perror(argv[1]);
        return 127;
    }
    signal(SIGINT, SIG_IGN);

    unspool_space *space;
    int status = 0, error = unspool_space_open_pid(pid, &space);
    if (error)
        fprintf(stderr, "cannot sample %s: %s\n", argv[1], unspool_error_text(error));
    /* Beyond the copy, the thread's stack has moved on. */
    unspool_space_set_reader(space, NULL, NULL);
    for (; waitpid(pid, &status, error ? 0 : WNOHANG) == 0; usleep(PERIOD_MICROSECONDS))
        sample(space);
    unspool_space_free(space);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
