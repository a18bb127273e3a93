/* What threads and flushes cost in memory. */
#include <fcntl.h>

#include "harm.h"
#include "support/sites.h"

enum { LIVE = 1000, BRIEF = 20000, FLUSHES = 500, TRACES = 10, NO_ENTRY = -1 };
enum { KIB_PER_THREAD = 8, LEAK_KIB = 256 };

struct usage {
    long resident, mapped; /* in KiB */
};

static int entry;
static _Atomic int wrong;

static long field_of(const char *path, const char *name)
{
    char text[8192] = "";
    if (access(path, R_OK) != 0) {
        perror(path);
        _exit(CANNOT_RUN);
    }
    int fd = open(path, O_RDONLY);
    must(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, name));
    close(fd);
    return strtol(strstr(text, name) + strlen(name), NULL, 10);
}

static struct usage usage_since(struct usage before)
{
    return (struct usage){field_of("/proc/self/smaps_rollup", "Anonymous:") - before.resident,
                          field_of("/proc/self/status", "VmSize:") - before.mapped};
}

/* Its frame is small, so that the thread's stack is as it would be without tracing. */
static FRAME void trace(void *unused)
{
    (void)unused;
    void *ips[32];
    for (volatile int round = 0; round < TRACES && entry != NO_ENTRY; round++)
        wrong += entry_trace(entry, ips, 32) < 2 || ips[1] != __builtin_return_address(0);
}

static pthread_barrier_t traced;

static void *live(void *unused)
{
    trace(NULL);
    pthread_barrier_wait(&traced);
    for (;;)
        pause();
    return unused;
}

static struct usage with_live_threads(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_barrier_init(&traced, NULL, LIVE + 1);
    struct usage before = usage_since((struct usage){0});
    for (int i = 0; i < LIVE; i++)
        must(pthread_create(&thread, &attributes, live, NULL) == 0);
    pthread_barrier_wait(&traced);
    return usage_since(before);
}

static pthread_key_t at_exit;

/* One in a hundred traces only while it exits. */
static void *brief(void *number)
{
    entry = (int)((long)number % ENTRY_COUNT);
    if ((long)number % 100 == 0)
        pthread_setspecific(at_exit, &at_exit);
    else
        trace(NULL);
    return NULL;
}

/* No two threads in a row have their control block, or their stack, at one address. */
static void churn(char *stacks, long count)
{
    enum { STACK_BYTES = 128 << 10, STEP = 64 };
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    for (long i = 0; i < count; i++) {
        pthread_attr_setstack(&attributes, stacks + i % 5000 * STEP, STACK_BYTES);
        must(pthread_create(&thread, &attributes, brief, (void *)i) == 0);
        pthread_join(thread, NULL);
    }
}

static struct usage after_brief_threads(void)
{
    enum { STACKS_BYTES = 512 << 10 };
    char *stacks = memset(map_bytes(STACKS_BYTES, MAP_PRIVATE), 1, STACKS_BYTES);
    pthread_key_create(&at_exit, trace);
    churn(stacks, 200);
    struct usage before = usage_since((struct usage){0});
    churn(stacks, BRIEF);
    return usage_since(before);
}

DEFINE_SITES(many_sites, 200);

static struct usage after_flushes(void)
{
    struct usage before = {0};
    for (int i = -10; i < FLUSHES; i++) {
        if (i == 0)
            before = usage_since(before);
        many_sites(trace, NULL);
        entry_flush(entry);
    }
    return usage_since(before);
}

static struct usage measure(struct usage (*scene)(void))
{
    struct usage *usage = (struct usage *)map_bytes(PAGE, MAP_SHARED);
    pid_t child = fork_watched();
    if (!child) {
        *usage = scene();
        _exit(wrong != 0);
    }
    const char *fate = wait_for(child);
    if (fate) {
        puts(fate);
        exit(1);
    }
    return *usage;
}

static bool is_within(const char *what, const char *how, struct usage usage, long limit)
{
    printf("%s, %s: %ld KiB resident and %ld mapped, of %ld allowed\n", what, how, usage.resident,
           usage.mapped, limit);
    return usage.resident <= limit && usage.mapped <= limit;
}

int main(void)
{
    bool is_small =
        is_within("20,000 brief threads", "every entry", measure(after_brief_threads), LEAK_KIB);
    entry = NO_ENTRY;
    struct usage bare = measure(with_live_threads);
    /* Static TLS is paid by threads that never trace, and would hide in the baseline. */
    is_small &= is_within("1,000 threads", "no trace", (struct usage){bare.resident, 0},
                          3L * (getpagesize() >> 10) * LIVE);
    for (entry = 0; entry < ENTRY_COUNT; entry++) {
        struct usage usage = measure(with_live_threads);
        usage.resident -= bare.resident;
        usage.mapped -= bare.mapped;
        is_small &= is_within("1,000 threads, beyond that", entry_name(entry), usage,
                              (long)KIB_PER_THREAD * LIVE + (getpagesize() >> 10));
        is_small &= is_within("500 flushes", entry_name(entry), measure(after_flushes), 16);
    }
    return !is_small;
}
