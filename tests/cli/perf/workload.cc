// Spends its time under known callers, for `perf record`.
#include <ctime>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile long effect;

static long cpu_milliseconds()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

namespace work
{
FRAME void spin(int milliseconds)
{
    timeval now;
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        for (int i = 0; i < 1000; i++)
            gettimeofday(&now, nullptr);
}
} // namespace work

// Each has its own constant, or the compiler would merge them.
extern "C" {
FRAME void *in_parent(void *)
{
    work::spin(50);
    effect = 1;
    return nullptr;
}

FRAME void *in_thread(void *)
{
    work::spin(50);
    effect = 2;
    return nullptr;
}

FRAME void *after_fork(void *)
{
    work::spin(50);
    effect = 3;
    return nullptr;
}

FRAME void *after_exec(void *)
{
    work::spin(50);
    effect = 4;
    return nullptr;
}
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        after_exec(nullptr);
        return 0;
    }
    if (fork() == 0) {
        after_fork(nullptr);
        execl(argv[0], argv[0], "again", nullptr);
        _exit(1);
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    in_parent(nullptr);
    pthread_join(thread, nullptr);
    int status = 1;
    wait(&status);
    return status != 0;
}
