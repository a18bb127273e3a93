/* Makes up the stacks that job->stacks describes, and walks them. The arguments are the libraries
 * to take call sites from, if any. */
#include "local.h"
#include "sites.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum {
    LEVELS = 1000000,      /* timed in one process, or a tenth of that in each of many threads */
    SLOW_DIVISOR = 50,     /* slow columns and the check walk this much less */
    SPARE = 16,            /* room in a buffer beyond the stack's depth */
    STACK_SIZE = 64 << 10, /* of a coroutine */
    WARM_PASSES = 3,
    MAX_TABLES = 8
};

/* A thread or a coroutine. */
struct walker {
    struct step *plan;
    int length; /* steps before the leaf; negative until the other frames have been counted */
    int depth;
    bool warm;
    uint64_t random;
    int next_site;
    struct timer *timer;
    void **ips;
    ucontext_t context;
};

static struct stacks stacks;
static const struct site_table *tables[MAX_TABLES];
static uint32_t table_count = 1;
static bool null_terminated; /* a frame-pointer column is present */
static long timed_walks, warm_walks;
static pthread_barrier_t all_warm;
static ucontext_t scheduler;
static struct walker *scheduled;

static inline __attribute__((always_inline)) void walk(const struct step *step)
{
    struct walker *walker = (struct walker *)step->site;
    int max = stacks.depth + SPARE;
    /* Warming up goes through the same call, or the first timed walk would meet a new address. */
    walker->timer->discarding = !walker->warm;
    if (job->pass == PASS_CHECK && walker->warm)
        local_check(walker->ips, max);
    else if (stacks.batch)
        walker->depth = local_time(walker->timer, walker->ips, max, stacks.batch);
    else
        walker->depth = local_time(walker->timer, walker->ips, max, 1);
}

static void leaf(const struct step *step)
{
    walk(step);
}

static void leaf_framed(const struct step *step)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    walk(step);
}

/* Warming up visits every call site in turn, several times, since a cache that grows may start
 * again empty. */
static void draw_plan(struct walker *walker)
{
    for (int i = 0; i < walker->length; i++) {
        bool in_turn =
            stacks.random && !walker->warm && walker->next_site < WARM_PASSES * stacks.sites;
        uint32_t site = in_turn ? (uint32_t)(walker->next_site++ % stacks.sites)
                                : sites_random(&walker->random, stacks.sites);
        walker->plan[i] = sites_step(tables[site % table_count], site / table_count);
    }
    walker->plan[walker->length > 0 ? walker->length : 0] =
        (struct step){stacks.framed ? leaf_framed : leaf, (uintptr_t)walker};
}

/* Inlined, since a stack of five has no frame to spare. */
static inline __attribute__((always_inline)) void descend(struct walker *walker)
{
    if (stacks.random)
        draw_plan(walker);
    if (null_terminated)
        sites_enter_framed(walker->plan);
    else
        walker->plan->function(walker->plan);
    if (walker->length < 0) {
        walker->length = stacks.depth > walker->depth ? stacks.depth - walker->depth : 1;
        draw_plan(walker);
    }
}

static void start_walker(struct walker *walker, int number, struct timer *timer, void **ips)
{
    walker->plan = job_allocate(stacks.depth + 1, sizeof *walker->plan);
    walker->length = -1;
    walker->random = job->seed << 32 | number;
    walker->timer = timer;
    walker->ips = ips;
    draw_plan(walker);
}

static void **new_buffer(void)
{
    return job_allocate((size_t)job->column_count * (stacks.depth + SPARE), sizeof(void *));
}

static void *thread_main(void *number)
{
    struct timer timer = {0};
    struct walker walker = {0};
    start_walker(&walker, (int)(intptr_t)number, &timer, new_buffer());
    /* Volatile, so that the compiler does not split the loop, and its call, in two. */
    for (volatile long i = -warm_walks; i < timed_walks; i++) {
        if (i == 0) {
            pthread_barrier_wait(&all_warm);
            walker.warm = true;
        }
        descend(&walker);
    }
    free(walker.plan);
    free(walker.ips);
    return NULL;
}

static void run_threads(void)
{
    pthread_t *threads = job_allocate(stacks.threads, sizeof *threads);
    pthread_barrier_init(&all_warm, NULL, stacks.threads);
    for (intptr_t i = 0; i < stacks.threads; i++)
        if (pthread_create(&threads[i], NULL, thread_main, (void *)i))
            job_fail("cannot start %d threads", stacks.threads);
    for (int i = 0; i < stacks.threads; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void coroutine_main(void)
{
    struct walker *walker = scheduled;
    for (;;) {
        descend(walker);
        swapcontext(&walker->context, &scheduler);
    }
}

static void start_coroutine(struct walker *walker)
{
    enum { GUARD = 4096 };
    char *stack = mmap(NULL, GUARD + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack + GUARD, STACK_SIZE, PROT_READ | PROT_WRITE))
        job_fail("cannot map a coroutine's stack");
    getcontext(&walker->context);
    walker->context.uc_stack = (stack_t){.ss_sp = stack + GUARD, .ss_size = STACK_SIZE};
    /* The peers find no unwind rule at a coroutine's root, and would follow a stale rbp. */
    walker->context.uc_mcontext.gregs[REG_RBP] = 0;
    makecontext(&walker->context, coroutine_main, 0);
}

/* The coroutines take turns, one walk each. */
static void run_coroutines(void)
{
    static struct timer timer;
    static struct walker *walkers;
    void **ips = new_buffer();
    walkers = job_allocate(stacks.coroutines, sizeof *walkers);
    for (int i = 0; i < stacks.coroutines; i++) {
        start_walker(&walkers[i], i, &timer, ips);
        start_coroutine(&walkers[i]);
    }
    long warm = 3L * stacks.coroutines;
    for (long i = 0; i < warm + stacks.coroutines + timed_walks; i++) {
        scheduled = &walkers[i % stacks.coroutines];
        scheduled->warm = i >= warm;
        swapcontext(&scheduler, &scheduled->context);
    }
}

static void choose_sites(char **libraries, int count)
{
    if (null_terminated || stacks.framed) {
        /* A frame-pointer walk needs a twin of the row's stack, and cares not whose code it is. */
        stacks.framed = true;
        stacks.sites = (int)sites_framed.functions;
        tables[0] = &sites_framed;
    } else if (count) {
        for (table_count = 0; (int)table_count < count && table_count < MAX_TABLES; table_count++)
            tables[table_count] = job_symbol(libraries[table_count], "sites_plugin");
    } else {
        tables[0] = stacks.sites > (int)sites_plain.functions ? &sites_many : &sites_plain;
    }
}

int main(int argc, char **argv)
{
    if (!job_attach())
        job_fail("%s is run by unspool-bench", argv[0]);
    stacks = job->stacks;
    rlim_t limit = (rlim_t)stacks.limit_mib << 20;
    if (limit)
        setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
    local_load();
    for (int i = 0; i < job->column_count; i++)
        null_terminated |= job->columns[i].method == METHOD_FRAME_POINTERS;
    choose_sites(argv + 1, argc - 1);

    bool slow = job->pass == PASS_CHECK || job->columns[0].slow;
    long levels = LEVELS / (slow ? SLOW_DIVISOR : 1) / (stacks.threads > 2 ? 10 : 1);
    timed_walks = levels / stacks.depth / (stacks.batch ? stacks.batch : 1) + 2;
    warm_walks = timed_walks / 4 + 2;
    if (stacks.random && !slow)
        warm_walks += WARM_PASSES * stacks.sites / (stacks.depth > 5 ? stacks.depth - 5 : 1);
    if (stacks.coroutines)
        run_coroutines();
    else
        run_threads();
    return 0;
}
