/* blocked: starts a thread for each system call that a stop would end with EINTR, writes "ready",
 * and when their time is up, how each ended. It exits at the end of its input. Each call is made
 * from a frame that is based on rbp, so that the thread must be stopped to be unwound. */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/host.h"

enum { SECONDS = 1 };

struct call {
    const char *name;
    long number, arguments[6], result;
    pthread_t thread;
};

static atomic_int arrived;

static void *make(void *arg)
{
    static volatile size_t size = 16;
    struct call *call = arg;
    const long *a = call->arguments;
    void *room = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(room) : "memory");
    prctl(PR_SET_NAME, call->name);
    arrived++;
    long result = syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
    call->result = result < 0 ? -errno : result;
    return NULL;
}

static int timed(int fd)
{
    const struct timeval timeout = {SECONDS, 0};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return fd;
}

/* It has nothing to read, and no room to write. */
static long stuck(void)
{
    static const char bytes[4096];
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        exit(1);
    while (send(pair[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
    return timed(pair[0]);
}

static long pipe_end(int end)
{
    int ends[2];
    if (pipe(ends) || write(ends[1], "x", 1) != 1)
        exit(1);
    return ends[end];
}

struct listener {
    struct sockaddr_storage address;
    socklen_t size;
    int fd;
};

static struct listener listen_on(int domain, int callers)
{
    struct listener listener = {.size = sizeof listener.address,
                                .fd = socket(domain, SOCK_STREAM, 0)};
    struct sockaddr *address = (struct sockaddr *)&listener.address;
    struct sockaddr_in any = {.sin_family = domain, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (bind(listener.fd, (struct sockaddr *)&any,
             domain == AF_UNIX ? sizeof(short) : sizeof any) ||
        listen(listener.fd, 0) || getsockname(listener.fd, address, &listener.size))
        perror("cannot listen");
    while (callers--)
        (void)!connect(socket(domain, SOCK_STREAM | SOCK_NONBLOCK, 0), address, listener.size);
    return listener;
}

int main(int argc, char **argv)
{
    static char buffer[4096];
    static struct iovec piece = {buffer, 1};
    static struct mmsghdr message = {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
    static const struct timespec timeout = {SECONDS, 0};
    static const sigset_t none;
    static struct sembuf down = {.sem_op = -1};
    aio_context_t aio = 0;
    struct listener local = listen_on(AF_UNIX, 3), remote = listen_on(AF_INET, 3);
    long semaphore = semget(IPC_PRIVATE, 1, 0600), b = (long)buffer, p = (long)&piece;
    long m = (long)&message, t = (long)&timeout;
    (void)argc;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    syscall(SYS_io_setup, 1, &aio);
#define CALL(call, ...)                                                   \
    {                                                                     \
        .name = #call, .number = SYS_##call, .arguments = { __VA_ARGS__ } \
    }
    struct call calls[] = {
        CALL(read, stuck(), b, 1),
        CALL(readv, stuck(), p, 1),
        {.name = "preadv2", .number = ON_HOST(327, 286), .arguments = {stuck(), p, 1, -1}},
        CALL(recvfrom, stuck(), b, 1),
        CALL(recvmsg, stuck(), m),
        CALL(recvmmsg, stuck(), m, 1),
        CALL(write, stuck(), b, 1),
        CALL(writev, stuck(), p, 1),
        {.name = "pwritev2", .number = ON_HOST(328, 287), .arguments = {stuck(), p, 1, -1}},
        CALL(sendto, stuck(), b, 1),
        CALL(sendmsg, stuck(), m),
        CALL(sendmmsg, stuck(), m, 1),
        CALL(sendfile, stuck(), open(argv[0], O_RDONLY), 0, 1),
        CALL(splice, stuck(), 0, pipe_end(1), 0, 1),
        CALL(splice, pipe_end(0), 0, stuck(), 0, 1),
        CALL(accept, timed(listen_on(AF_UNIX, 0).fd)),
        CALL(accept4, timed(listen_on(AF_UNIX, 0).fd)),
        CALL(connect, timed(socket(AF_UNIX, SOCK_STREAM, 0)), (long)&local.address, local.size),
        CALL(connect, timed(socket(AF_INET, SOCK_STREAM, 0)), (long)&remote.address, remote.size),
        CALL(epoll_pwait, epoll_create1(0), b, 1, 1000 * SECONDS),
        {.name = "epoll_pwait2", .number = 441, .arguments = {epoll_create1(0), b, 1, t}},
        CALL(rt_sigtimedwait, (long)&none, 0, t, 8),
        CALL(semtimedop, semaphore, (long)&down, 1, t),
        CALL(io_getevents, (long)aio, 1, 1, b, t),
        {.name = "io_pgetevents",
         .number = ON_HOST(333, 292),
         .arguments = {(long)aio, 1, 1, b, t}},
        CALL(nanosleep, t),
#ifdef SYS_poll
        CALL(epoll_wait, epoll_create1(0), b, 1, 1000 * SECONDS),
        CALL(poll, 0, 0, 1000 * SECONDS),
#endif
    };
    enum { COUNT = sizeof calls / sizeof *calls };
    for (int i = 0; i < COUNT; i++)
        if (pthread_create(&calls[i].thread, NULL, make, &calls[i]))
            return 1;
    while (arrived < COUNT)
        usleep(1000);
    puts("ready");
    fflush(stdout);
    for (int i = 0; i < COUNT; i++) {
        pthread_join(calls[i].thread, NULL);
        printf("%s %ld\n", calls[i].name, calls[i].result);
    }
    semctl((int)semaphore, 0, IPC_RMID);
    return getchar() != EOF;
}
