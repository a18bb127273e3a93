/* Programs that make life hard for a preloaded sampler. Each spends 100 ms in `work`, and checks
 * that it is treated as it would be without one. */
#include "cli/record/sampler/channel.h"
#include "spin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char *again[] = {NULL, "plain", NULL};
static char *no_environment[] = {NULL};
static volatile sig_atomic_t caught, foreign;
static sigset_t all;

FRAME static void work(void)
{
    spin(100);
}

static void reap(void)
{
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void *work_masked(void *arg)
{
    sigset_t mask;
    work();
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGPROF));
    REQUIRE(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);
    return arg;
}

static void masked(void)
{
    sigprocmask(SIG_SETMASK, &all, NULL);
    work_masked(NULL);
}

static void masked_thread(void)
{
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    REQUIRE(pthread_create(&thread, NULL, work_masked, NULL) == 0);
    pthread_join(thread, NULL);
}

static void reset_actions(void)
{
    for (int number = 1; number < NSIG; number++)
        REQUIRE(signal(number, SIG_DFL) != SIG_ERR || number != SIGPROF);
    work();
}

static void ignored(void)
{
    REQUIRE(signal(SIGPROF, SIG_IGN) == SIG_DFL);
    raise(SIGPROF);
    work();
    REQUIRE(signal(SIGPROF, SIG_DFL) == SIG_IGN);
}

static void waited_for(void)
{
    siginfo_t info;
    sigprocmask(SIG_BLOCK, &all, NULL);
    work();
    kill(getpid(), SIGPROF);
    REQUIRE(sigwaitinfo(&all, &info) == SIGPROF && info.si_code == SI_USER);
}

static void on_sigprof(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    caught++;
    foreign += info->si_code == SI_TIMER;
}

static void own_profiler(void)
{
    struct sigaction action = {.sa_sigaction = on_sigprof, .sa_flags = SA_SIGINFO};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    work();
    while (!caught)
        continue;
    REQUIRE(!foreign);
}

static void raw_action(void)
{
    const unsigned long ignore[4] = {(unsigned long)SIG_IGN};
    syscall(SYS_rt_sigaction, SIGPROF, ignore, NULL, 8);
    work();
}

static void raw_mask(void)
{
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
    spin(400);
}

/* The new program has no sampler, and so no handler. */
static void pending_exec(void)
{
    sigset_t pending;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
    do
        sigpending(&pending);
    while (!sigismember(&pending, SIGPROF));
    syscall(SYS_execve, again[0], (char *[]){again[0], "unmask", NULL}, no_environment);
    REQUIRE(0);
}

static void unmask(void)
{
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    work();
}

static void sleeps(void)
{
    work();
    while (cpu_microseconds() < 200000) {
        REQUIRE(nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) == 0);
        REQUIRE(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, &(sigset_t){0}) == 0);
    }
}

static void closed_descriptors(void)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    execl(again[0], again[0], "first-descriptor", NULL);
    REQUIRE(0);
}

static void first_descriptor(void)
{
    work();
    REQUIRE(open("/dev/null", O_RDONLY) == 0);
}

static void forked(void)
{
    if (fork() == 0) {
        work();
        _exit(0);
    }
    reap();
}

/* As a careful library starts a process. The parent's sampling must not suffer. */
static void vforked(void)
{
    struct sigaction action;
    signal(SIGPROF, SIG_IGN);
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        signal(SIGPROF, SIG_DFL);
        sigprocmask(SIG_BLOCK, &all, NULL);
        execve(again[0], (char *[]){again[0], "nothing", NULL}, no_environment);
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    reap();
    work();
    sigprocmask(SIG_BLOCK, NULL, &action.sa_mask);
    REQUIRE(!sigismember(&action.sa_mask, SIGPROF));
    REQUIRE(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
}

static void spawned(void)
{
    pid_t pid;
    REQUIRE(posix_spawn(&pid, again[0], NULL, NULL, again, no_environment) == 0);
    reap();
}

static void exec_list(void)
{
    execle(again[0], again[0], "variable", NULL, (char *[]){"LD_PRELOAD=libm.so.6", "A=b", NULL});
    REQUIRE(0);
}

static void variable(void)
{
    const char *value = getenv("A"), *preload = getenv("LD_PRELOAD");
    REQUIRE(value && strcmp(value, "b") == 0 && preload && strstr(preload, "libm.so.6"));
    work();
}

static void exec_descriptor(void)
{
    fexecve(open(again[0], O_RDONLY), again, no_environment);
    REQUIRE(0);
}

static void shell(void)
{
    clearenv();
    setenv("PROGRAM", again[0], 1);
    REQUIRE(system("\"$PROGRAM\" plain") == 0);
}

static void *work_last(void *arg)
{
    work();
    return arg;
}

static void leader_exits(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work_last, NULL) == 0);
    pthread_exit(NULL);
}

/* The child goes on only when the recorder has ended, and its input with it. */
static void outlives(void)
{
    char byte;
    if (fork() != 0) {
        work();
        return;
    }
    REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
    work();
    spawned();
    puts("survived");
}

/* As a stray pointer might: one lane gets lengths that lie, and another is left locked. */
static void scribble(void)
{
    const char *setting = getenv(CHANNEL_VARIABLE);
    REQUIRE(setting);
    struct channel *channel = shmat((int)strtol(setting, NULL, 10), NULL, 0);
    struct lane *lane = &channel->lanes[channel->lane_count - 1];
    lane->writer = lane[-1].writer = getpid();
    const struct packet lies[] = {
        {.size = 256, .frames = UINT32_MAX},
        {.size = 256, .frames = 100},
        {.size = 256, .frames = 1},
        {.size = 256, .end = UINT32_MAX},
        {.size = UINT32_MAX},
    };
    for (size_t i = 0; i < sizeof lies / sizeof *lies; i++) {
        memset(&lane->bytes[lane->written], 0xf8, 256);
        memcpy(&lane->bytes[lane->written], &lies[i], sizeof *lies);
        lane->written += 256;
    }
    work();
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"plain", work},
        {"nothing", nothing},
        {"masked", masked},
        {"masked-thread", masked_thread},
        {"reset-actions", reset_actions},
        {"ignored", ignored},
        {"waited-for", waited_for},
        {"own-profiler", own_profiler},
        {"raw-action", raw_action},
        {"raw-mask", raw_mask},
        {"pending-exec", pending_exec},
        {"unmask", unmask},
        {"sleeps", sleeps},
        {"closed-descriptors", closed_descriptors},
        {"first-descriptor", first_descriptor},
        {"fork", forked},
        {"vfork", vforked},
        {"posix_spawn", spawned},
        {"execle", exec_list},
        {"variable", variable},
        {"fexecve", exec_descriptor},
        {"system", shell},
        {"leader-exits", leader_exits},
        {"outlives", outlives},
        {"scribble", scribble},
    };
    REQUIRE(argc > 1);
    again[0] = argv[0];
    sigfillset(&all);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }

    /* The others differ in how they end. */
    REQUIRE(argc > 2);
    int number = (int)strtol(argv[2], NULL, 10);
    work();
    if (strcmp(argv[1], "raise") == 0)
        raise(number);
    if (strcmp(argv[1], "pause") == 0 && close(creat("ready", 0600)) == 0)
        sleep(number);
    _exit(number);
}
