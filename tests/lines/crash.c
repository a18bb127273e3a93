/* crash SCENE: dies in some way, and has unspool_print report it on standard output. The handler
 * exits with 0 if that call kept its promises. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <unspool.h>

#ifndef STATIC
#include "harm/allocations.h"
#else
static volatile bool is_watching;
static volatile int allocations;
#endif
#include "harm/filter.h"

enum { STACK_BYTES = 32 << 10, PROMISED_BYTES = 12 << 10, PAINT = 0xa5 };

static unsigned char signal_stack[STACK_BYTES];
static int *volatile nowhere;
static void (*volatile nothing)(void);
static char *volatile first_block;
static volatile int sink;

static bool wants_data;
static bool has_threads; /* which open and close files of their own */

static void put(const char *text)
{
    sink = (int)write(STDOUT_FILENO, text, strlen(text));
}

static int put_function(void *unused, const struct unspool_source *source)
{
    put(source->name ? source->name : "??");
    put(source->line ? " " : "? ");
    return unused != NULL;
}

/* A handler with a format of its own. */
static int put_data(const void *ucontext)
{
    void *ips[16];
    uint8_t flags[16];
    enum unspool_end end;
    if (unspool_distrust_heap(1))
        return 0;
    int count = unspool_trace(ucontext, 0, ips, flags, 16, &end);
    for (int i = 0; i < count; i++)
        unspool_lookup((char *)ips[i] - !(flags[i] & UNSPOOL_FRAME_EXACT), put_function, NULL);
    put(unspool_end_text(end));
    return unspool_distrust_heap(0) ? count : 0;
}

static void on_crash(int number, siginfo_t *info, void *ucontext)
{
    (void)number, (void)info;
    int free_descriptor = dup(0);
    close(free_descriptor);
    errno = EDOM;
    is_watching = true;
    int count = wants_data ? put_data(ucontext) : unspool_print(STDOUT_FILENO, ucontext);
    is_watching = false;
    bool has_kept_errno = errno == EDOM;

    size_t untouched = 0;
    while (signal_stack[untouched] == PAINT)
        untouched++;
    long used = (unsigned char *)__builtin_frame_address(0) - (signal_stack + untouched);
    fprintf(stderr, "%d frames, %ld bytes of stack, %d allocations\n", count, used, allocations);
    _exit(count <= 0 || allocations || !has_kept_errno || used > PROMISED_BYTES ||
          (!has_threads && dup(0) != free_descriptor) || unspool_distrust_heap(0));
}

static inline __attribute__((always_inline)) void store(void)
{
    *nowhere = 1; /* STORE */
}

static __attribute__((noinline)) int fall(void)
{
    store(); /* FALL */
    return sink;
}

static __attribute__((noinline)) int pong(int depth);

static __attribute__((noinline)) int ping(int depth)
{
    return (depth ? pong(depth - 1) : fall()) * sink; /* PING */
}

static __attribute__((noinline)) int pong(int depth)
{
    return ping(depth - 1) / sink;
}

/* The calls follow the Thue-Morse sequence, in which nothing comes three times in a row. */
static __attribute__((noinline)) int wander(unsigned depth)
{
    if (!depth)
        return fall() * sink;
    if (__builtin_parity(depth))
        return wander(depth - 1) / sink;
    return wander(depth - 1) % sink;
}

/* All of it, with what the loader knows of the libraries that it was asked for. */
static void ruin_heap(int byte)
{
    memset(first_block - 16, byte, (char *)sbrk(0) - first_block + 16);
}

#ifndef STATIC
/* library PATH [none | name | zeros | letters] [data] */
static void crash_in_library(int count, char **words)
{
    void *library = dlopen(words[0], RTLD_NOW);
    int (*other)(void *) = (int (*)(void *))dlsym(library, "other");
    const char *damage = count > 1 ? words[1] : "none";
    struct link_map *map;
    dlinfo(library, RTLD_DI_LINKMAP, &map);
    wants_data = count > 2;
    if (!strcmp(damage, "name"))
        map->l_name = (char *)8;
    else if (strcmp(damage, "none") != 0)
        ruin_heap(strcmp(damage, "zeros") ? 'A' : 0);
    sink = other((void *)8);
}
#endif

static int count_function(void *count, const struct unspool_source *source)
{
    return !++*(int *)count || !source->file;
}

/* Some of them will be reading the very unit that the handler needs. */
static void *look_up_for_ever(void *unused)
{
    for (int count = 0;;)
        unspool_lookup((const char *)fall, count_function, &count);
    return unused;
}

static void prepare(const char *scene)
{
    pthread_t thread;
    bool is_ruinous = !strcmp(scene, "heap") || !strcmp(scene, "wild");
    first_block = malloc(100);
    /* The unit is first read while its .dwo file cannot be. */
    if (!strncmp(scene, "late-", 5)) {
        unspool_lookup((const char *)fall, count_function, &(int){0});
        scene += 5;
    }
    for (int i = 0; i < 2 && !strcmp(scene, "path"); i++) {
        unspool_set_debug_path(i ? "parts" : "nowhere");
        unspool_lookup((const char *)fall, count_function, &(int){0});
    }
    if (!strcmp(scene, "removal")) {
        unlink("doomed.debug");
        unspool_set_debug_path(NULL);
    }
    if (is_ruinous)
        unspool_load_decompressors();
    if (!strcmp(scene, "decompressors") && unspool_load_decompressors() == -UNSPOOL_ENOZLIB)
        exit(CANNOT_RUN);
    else if (is_ruinous)
        ruin_heap('A');
    else if (!strcmp(scene, "memory"))
        deny_calls((const int[]){SYS_mmap, SYS_mremap, -1}, ENOMEM);
    else if (!strcmp(scene, "descriptors"))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    has_threads = !strcmp(scene, "threads");
    for (int i = 0; i < 2 && has_threads; i++)
        pthread_create(&thread, NULL, look_up_for_ever, NULL);
}

int main(int argc, char **argv)
{
    const char *scene = argv[argc > 1];
    if (!strcmp(scene, "here"))
        return unspool_print(STDOUT_FILENO, NULL) <= 0; /* HERE */
    if (!strcmp(scene, "closed"))
        return unspool_print(-1, NULL) != -EBADF;

    memset(signal_stack, PAINT, sizeof signal_stack);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = on_crash,
                                  .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND},
              NULL);
    prepare(scene);
#ifndef STATIC
    if (!strcmp(scene, "library"))
        crash_in_library(argc - 2, argv + 2);
#endif
    if (!strcmp(scene, "recursion"))
        sink = ping(1000 + sink);
    else if (!strcmp(scene, "overflow"))
        sink = ping(-2 + sink);
    else if (!strcmp(scene, "wander"))
        sink = wander(1000 + sink);
    else if (!strcmp(scene, "wild"))
        nothing();
    return fall() + 2; /* MAIN */
}
