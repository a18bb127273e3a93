/* Programs whose profiles are known. The first argument chooses one. */
#include "spin.h"
#include "support/restorer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

static volatile int sink;

FRAME static void third(void)
{
    struct timeval time;
    for (int i = 0; i < 10000; i++)
        gettimeofday(&time, NULL);
}

FRAME static void second(void)
{
    third();
    sink++;
}

FRAME static void first(void)
{
    while (cpu_microseconds() < 500000)
        second();
}

FRAME static void *heavy(void *arg)
{
    spin(600);
    return arg;
}

FRAME static int light(void *arg)
{
    (void)arg;
    return spin(200);
}

static void ratio(void)
{
    pthread_t posix;
    thrd_t iso;
    REQUIRE(pthread_create(&posix, NULL, heavy, NULL) == 0);
    REQUIRE(thrd_create(&iso, light, NULL) == thrd_success);
    pthread_join(posix, NULL);
    thrd_join(iso, NULL);
}

FRAME static void *brief(void *total)
{
    spin(1);
    *(int64_t *)total += cpu_microseconds();
    return NULL;
}

static void brief_threads(void)
{
    int64_t total = 0;
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, brief, &total) == 0);
        pthread_join(thread, NULL);
    }
    printf("%d\n", (int)(total / 1000));
}

FRAME static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        spin(100);
    sink++;
}

static void *use_plugin(void *library)
{
    REQUIRE(library);
    int (*entry)(int) = (int (*)(int))dlsym(library, "plugin_entry");
    entry(200);
    dlclose(library);
    return (void *)entry;
}

/* Nothing is left to ask: the libraries are unloaded, and the process gets no last word. */
static void plugins(char **paths)
{
    void *former = use_plugin(dlopen(paths[0], RTLD_NOW));
    puts(use_plugin(dlopen(paths[1], RTLD_NOW)) == former ? "same address" : "another address");
    fflush(stdout);
    raise(SIGKILL);
}

static void memory_plugin(const char *path)
{
    char name[32];
    int fd = memfd_create("plugin", 0);
    REQUIRE(sendfile(fd, open(path, O_RDONLY), NULL, 1 << 24) > 0);
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    void *library = dlopen(name, RTLD_NOW);
    close(fd);
    REQUIRE(dlopen(name, RTLD_NOW | RTLD_NOLOAD)); /* it stays */
    use_plugin(library);
    sleep(1);
}

/* The name is published only after the code has run. With a descriptor, it lies in that file. */
FRAME static void generated(int fd)
{
    /* push %rbp; mov %rsp,%rbp; 1: dec %edi; jnz 1b; pop %rbp; ret */
    static const unsigned char loop[] = {0x55, 0x48, 0x89, 0xe5, 0xff,
                                         0xcf, 0x75, 0xfc, 0x5d, 0xc3};
    REQUIRE(fd < 0 || !ftruncate(fd, 4096));
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, loop, sizeof loop);
    /* Seldom reading the clock, for the same reason as `spin`. */
    while (cpu_microseconds() < 190000)
        ((void (*)(int))code)(30000000);

    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    REQUIRE(map);
    fprintf(map, "%lx %zx jitted loop\n", (unsigned long)code, sizeof loop);
    fclose(map);
    puts(path);
}

FRAME static void handler(int number)
{
    sink += spin(100) + number;
}

/* The C library would put its own trampoline in. */
static void handle_signal(void)
{
    enum { HAS_RESTORER = 1 << 26 };
    const uintptr_t action[4] = {(uintptr_t)handler, HAS_RESTORER, (uintptr_t)restorer};
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 8) == 0);
    raise(SIGUSR1);
}

/* With the reader stopped, deep stacks fill every lane. */
FRAME static void flood(int depth, int milliseconds)
{
    if (depth > 1) {
        flood(depth - 1, milliseconds);
    } else {
        kill(getppid(), SIGSTOP);
        spin(milliseconds);
        kill(getppid(), SIGCONT);
    }
    sink++;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "clock") == 0)
        first();
    else if (strcmp(argv[1], "ratio") == 0)
        ratio();
    else if (strcmp(argv[1], "brief") == 0)
        brief_threads();
    else if (strcmp(argv[1], "deep") == 0)
        descend(number);
    else if (strcmp(argv[1], "plugins") == 0)
        plugins(argv + 2);
    else if (strcmp(argv[1], "plugin") == 0)
        use_plugin(dlopen(argv[2], RTLD_NOW));
    else if (strcmp(argv[1], "memfd") == 0)
        memory_plugin(argv[2]);
    else if (strcmp(argv[1], "generated") == 0)
        generated(argc > 2 ? memfd_create(argv[2], 0) : -1);
    else if (strcmp(argv[1], "handler") == 0)
        handle_signal();
    else if (strcmp(argv[1], "flood") == 0)
        flood(16000, number);
    return sink < 0;
}
