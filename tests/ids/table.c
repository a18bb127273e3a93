/* Each number below 8^levels stands for one stack: its digits pick the functions. */
#include <errno.h>
#include <sys/resource.h>

#include "names.h"

#ifndef LEVELS
#define LEVELS 6
#endif
enum { STACKS = 1 << 3 * LEVELS, THREADS = 3 };

struct way {
    struct shadow shadow;
    int max;
    bool checks;
};

typedef int32_t level_fn(struct way *way, uint32_t number, int levels);
static level_fn *const functions[8];

static FRAME int32_t leaf(struct way *way)
{
    SHADOW_ENTER(&way->shadow);
    void *ips[FRAMES_MAX];
    int32_t id = unspool_stack_id(NULL, 0, way->max);
    enum unspool_end end;
    if (way->checks)
        must(shadow_matches(&way->shadow, ips, unspool_stack_frames(id, ips, NULL, 128, &end)) &&
             end == UNSPOOL_END_ROOT);
    return id;
}

#define LEVEL(name)                                                                     \
    static FRAME int32_t name(struct way *way, uint32_t number, int levels)             \
    {                                                                                   \
        SHADOW_ENTER(&way->shadow);                                                     \
        return levels ? functions[number % 8](way, number / 8, levels - 1) : leaf(way); \
    }
LEVEL(f0)
LEVEL(f1)
LEVEL(f2)
LEVEL(f3)
LEVEL(f4)
LEVEL(f5)
LEVEL(f6)
LEVEL(f7)
static level_fn *const functions[8] = {f0, f1, f2, f3, f4, f5, f6, f7};

static FRAME void *list_ids(void *out)
{
    struct way way = {.max = FRAMES_MAX, .checks = true};
    for (uint32_t number = 0; number < STACKS; number++)
        ((int32_t *)out)[number] = f0(&way, number, LEVELS);
    return NULL;
}

/* So many stacks have some hashes in common. The threads race to add each. */
static void exact(void)
{
    static int32_t ids[THREADS][STACKS];
    static bool is_taken[UNSPOOL_STACK_IDS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(list_ids, ids[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 1; i < THREADS; i++)
        must(!memcmp(ids[0], ids[i], sizeof *ids));
    for (int i = 0; i < STACKS; i++) {
        must(ids[0][i] > 0 && ids[0][i] <= unspool_stat(UNSPOOL_STAT_STACKS));
        must(!is_taken[ids[0][i]]);
        is_taken[ids[0][i]] = true;
    }
}

static FRAME void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    void *ips[2][FRAMES_MAX];
    uint8_t flags[2][FRAMES_MAX];
    enum unspool_end ends[2];
    for (int skip = 0; skip < 12; skip++) {
        for (int from_context = !skip; from_context < 2; from_context++) {
            const void *start = from_context ? context : NULL;
            int count = unspool_trace(start, skip, ips[0], flags[0], 4, &ends[0]);
            int32_t id = unspool_stack_id(start, skip, 4);
            must(unspool_stack_frames(id, ips[1], flags[1], FRAMES_MAX, &ends[1]) == count);
            must(!memcmp(ips[0], ips[1], count * sizeof **ips) && ends[0] == ends[1]);
            must(!memcmp(flags[0], flags[1], count));
        }
    }
    int32_t id = unspool_stack_id(NULL, 0, FRAMES_MAX);
    must(unspool_stack_frames(id, ips[0], flags[0], FRAMES_MAX, NULL) > 3);
    must(flags[0][2] == UNSPOOL_FRAME_EXACT && ips[0][1] == __builtin_return_address(0));
}

/* One address is two stacks: as an instruction, and as the return from the call before it. */
static FRAME void signals(void)
{
    handle(SIGUSR1, on_signal, 0);
    raise(SIGUSR1);
    ucontext_t context;
    getcontext(&context);
    void *ip;
    int32_t returned = unspool_stack_id(NULL, 0, 1);
    must(unspool_stack_frames(returned, &ip, NULL, 1, NULL) == 1);
    CONTEXT_PC(&context) = (greg_t)ip;
    must(unspool_stack_id(&context, 0, 1) == unspool_stat(UNSPOOL_STAT_STACKS));
    must(unspool_stack_id(&context, 0, 1) != returned);
    must(is_named(returned, "signals"));
}

static int32_t id_at(greg_t pc, greg_t sp, greg_t rbp, int skip, int max)
{
    ucontext_t context = {0};
    CONTEXT_PC(&context) = pc;
    CONTEXT_SP(&context) = sp;
    CONTEXT_FP(&context) = rbp;
    return unspool_stack_id(&context, skip, max);
}

static bool is_one_frame(int32_t id, greg_t ip, uint8_t flags, enum unspool_end end)
{
    void *kept_ip;
    uint8_t kept_flags;
    enum unspool_end kept_end;
    return unspool_stack_frames(id, &kept_ip, &kept_flags, 1, &kept_end) == 1 &&
           (greg_t)kept_ip == ip && kept_flags == flags && kept_end == end;
}

/* Stacks that have the same hash, and differ only in a flag or in their end. */
static FRAME void alike(void)
{
    const greg_t *frame = __builtin_frame_address(0);
    greg_t rbp = frame[0], ip = frame[1], slot = (greg_t)&frame[1];
    must(is_one_frame(id_at(ip, slot + 8, rbp, 0, 1), ip, UNSPOOL_FRAME_EXACT, UNSPOOL_END_FULL));
    /* As after a call through a null pointer. */
    must(is_one_frame(id_at(0, slot, rbp, 1, 1), ip, UNSPOOL_FRAME_GUESSED, UNSPOOL_END_FULL));
    must(is_one_frame(id_at(ip, 8, 8, 0, 2), ip, UNSPOOL_FRAME_EXACT, UNSPOOL_END_UNREADABLE));
}

static FRAME int32_t padded(struct way *way, uint32_t number, int levels, int padding)
{
    volatile int32_t id =
        padding ? padded(way, number, levels, padding - 1) : f0(way, number, levels);
    return id;
}

/* Returns how many stacks got an id. The first must keep its own. */
static uint32_t fill(int levels, int padding, int max, int error)
{
    struct way way = {.max = max};
    uint32_t count = 0;
    int32_t id;
    while ((id = padded(&way, count, levels, padding)) > 0)
        must(id == (int32_t)++count);
    must(id == error && padded(&way, 0, levels, padding) == 1);
    must(unspool_stack_frames((int32_t)count, NULL, NULL, 0, NULL) == max);
    must(unspool_stack_frames((int32_t)count + 1, NULL, NULL, 0, NULL) == -EINVAL);
    return count;
}

static void no_ids(void)
{
    must(fill(7, 0, 8, -ENOSPC) == UNSPOOL_STACK_IDS - 1);
}

static void no_bytes(void)
{
    must(fill(LEVELS, 1100, UNSPOOL_STACK_FRAMES, -ENOSPC) > (255 << 20) / 8300);
    must(unspool_stat(UNSPOOL_STAT_STACK_BYTES) >> 20 == 255);
}

static void no_memory(void)
{
    must(setrlimit(RLIMIT_DATA, &(struct rlimit){48 << 20, 48 << 20}) == 0);
    errno = 0;
    must(fill(LEVELS, 1100, UNSPOOL_STACK_FRAMES, -ENOMEM) > 100 && !errno);
}

static void arguments(void)
{
    must(unspool_stack_frames(1, NULL, NULL, 0, NULL) == -EINVAL);
    must(unspool_stack_id(NULL, -1, 1) == -EINVAL && unspool_stack_id(NULL, 0, 0) == -EINVAL);
    must(unspool_stack_id(NULL, 1, UNSPOOL_STACK_FRAMES) == -EINVAL);
    must(unspool_stack_id(NULL, INT32_MAX, INT32_MAX) == -EINVAL);
    int32_t id = unspool_stack_id(NULL, 0, 2);
    void *ips[2] = {0};
    must(unspool_stack_frames(id, ips, NULL, 1, NULL) == 2 && ips[0] && !ips[1]);
    must(unspool_stack_frames(id, ips, NULL, -1, NULL) == -EINVAL);
    const int32_t wrong[] = {0, -ENOSPC, id + 1, UNSPOOL_STACK_IDS, INT32_MAX};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        must(unspool_stack_frames(wrong[i], ips, NULL, 2, NULL) == -EINVAL &&
             unspool_stack_lookup(wrong[i], 0, keep_name, NULL) == -EINVAL);
    must(unspool_stack_lookup(id, 2, keep_name, NULL) == -EINVAL);
    must(unspool_stack_lookup(id, -1, keep_name, NULL) == -EINVAL);
    must(unspool_stack_lookup(id, 0, NULL, NULL) == -EINVAL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"exact", exact},       {"signals", signals},     {"no-ids", no_ids},
                 {"no-bytes", no_bytes}, {"no-memory", no_memory}, {"arguments", arguments},
                 {"alike", alike}};
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name))
            return cases[i].run(), 0;
    return 2;
}
