/* Programs to sample from outside. The first argument chooses one. Each prints the truth about
 * itself, and fails if a system call of its ends in a way that it would not have. */
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;
static atomic_int timeouts;

static int64_t wall_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static pthread_t start(void *(*routine)(void *), intptr_t arg)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, routine, (void *)arg) == 0);
    return thread;
}

static void await_file(const char *name)
{
    while (access(name, F_OK))
        usleep(5000);
}

static void make_file(const char *name)
{
    REQUIRE(close(creat(name, 0666)) == 0);
}

FRAME static void *steady(void *milliseconds)
{
    spin((int)(intptr_t)milliseconds);
    return NULL;
}

FRAME static void *passing(void *milliseconds)
{
    sink += spin((int)(intptr_t)milliseconds);
    return NULL;
}

/* ---- Threads that would notice a stop ---- */

FRAME static void *polls(void *milliseconds)
{
    struct epoll_event event;
    for (int fd = epoll_create1(0); sink >= 0; timeouts++)
        REQUIRE(epoll_wait(fd, &event, 1, (int)(intptr_t)milliseconds) == 0);
    return NULL;
}

FRAME static void *awaits_signal(void *arg)
{
    sigset_t none;
    sigemptyset(&none);
    REQUIRE(sigtimedwait(&none, NULL, &(struct timespec){1000, 0}) > 0);
    return arg;
}

FRAME static void *writes(void *arg)
{
    static char bytes[1 << 21];
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    return arg;
}

/* Its frame has no fixed size, so that it must be stopped even while it sleeps. */
FRAME static void *serves(void *fd)
{
    struct epoll_event *event = __builtin_alloca(sizeof *event + sink);
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, (int)(intptr_t)fd, &(struct epoll_event){.events = EPOLLIN});
    for (eventfd_t count; sink >= 0; eventfd_read((int)(intptr_t)fd, &count))
        REQUIRE(epoll_wait(poller, event, 1, -1) == 1);
    return NULL;
}

static void start_sensitive_threads(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD); /* which `system` would leave to them */
    sigprocmask(SIG_BLOCK, &set, NULL);
    start(polls, -1);
    start(polls, 30);
    start(awaits_signal, 0);
    start(writes, 0);
}

/* ---- The programs ---- */

/* Between "go" and "done": 200 ms in a thread that was there before, 300 ms in threads that come
 * and go, and 100 ms in a child. */
static void works(void)
{
    start_sensitive_threads();
    make_file("ready");
    await_file("go");
    steady((void *)200);
    for (int i = 0; i < 10; i++)
        pthread_join(start(passing, 30), NULL);
    REQUIRE(system("./server steady 100") == 0); /* NOLINT(cert-env33-c) */
    REQUIRE(timeouts > 3);
    make_file("done");
    await_file("leave");
}

static void serves_requests(void)
{
    int fds[8];
    start_sensitive_threads();
    for (int i = 0; i < 8; i++)
        start(serves, fds[i] = eventfd(0, 0));
    make_file("ready");
    while (access("leave", F_OK)) {
        for (int i = 0; i < 8; i++)
            eventfd_write(fds[i], 1);
        usleep(2000);
    }
}

FRAME static int nap(int microseconds)
{
    return usleep(microseconds) + sink;
}

FRAME static void toil(int microseconds)
{
    for (int64_t end = wall_microseconds() + microseconds; wall_microseconds() < end;)
        sink++;
}

/* Prints the percentage of its time that it spent in `nap`. */
FRAME static void naps(void)
{
    int64_t napping = 0, began = wall_microseconds();
    start_sensitive_threads();
    for (int i = 0; i < 12; i++) {
        toil(25000);
        int64_t before = wall_microseconds();
        sink = nap(75000);
        napping += wall_microseconds() - before;
    }
    int64_t all = wall_microseconds() - began;
    REQUIRE(timeouts > 3);
    printf("%d %d\n", (int)(100 * napping / all), (int)(all / 1000));
}

static void *named(void *milliseconds)
{
    prctl(PR_SET_NAME, "night shift");
    return steady(milliseconds);
}

/* 40 ms in threads that the recorder, its parent, has no chance to list. */
static void relays(void)
{
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 20; i++)
        pthread_join(start(passing, 2), NULL);
    kill(getppid(), SIGCONT);
}

/* An idle parent with a title of its own, whose child works until "leave". */
static void preforks(void)
{
    prctl(PR_SET_NAME, "master");
    if (fork() == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        alarm(100);
        make_file("ready");
        while (access("leave", F_OK))
            steady((void *)20);
    } else {
        REQUIRE(wait(NULL) > 0);
    }
}

static void daemonizes(void)
{
    REQUIRE(daemon(1, 1) == 0);
    await_file("go");
    steady((void *)200);
    make_file("done");
    await_file("leave");
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    alarm(100);
    if (!strcmp(argv[1], "works"))
        works();
    else if (!strcmp(argv[1], "serves"))
        serves_requests();
    else if (!strcmp(argv[1], "naps"))
        naps();
    else if (!strcmp(argv[1], "relays"))
        relays();
    else if (!strcmp(argv[1], "preforks"))
        preforks();
    else if (!strcmp(argv[1], "daemonizes"))
        daemonizes();
    else if (!strcmp(argv[1], "named"))
        pthread_join(start(named, 100), NULL);
    else if (argc > 2)
        steady((void *)strtol(argv[2], NULL, 10));
    return sink < 0;
}
