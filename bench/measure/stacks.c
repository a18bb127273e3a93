/* Makes up the stacks that job->stacks describes, and walks them. The argument is the start of
 * the names of the libraries to take call sites from, if any. */
#include "code.h"
#include "local.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum {
    LEVELS = 1000000,  /* timed in one process, or shared among many threads eight times over */
    SLOW_DIVISOR = 50, /* slow columns and the check walk this much less */
    SPARE = 16,        /* room in a buffer beyond the stack's depth */
    STACK_SIZE = 256 << 10, /* of a coroutine or a signal handler */
    WARM_PASSES = 3,
    MAX_TABLES = 2000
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
    int max = stacks.room ? stacks.room : stacks.depth + SPARE;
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

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    walk((const struct step *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RDI]);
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
        stacks.trapped ? sites_trap(tables[0], (uintptr_t)walker)
                       : (struct step){stacks.framed ? leaf_framed : leaf, (uintptr_t)walker};
}

/* Inlined, since a stack of five has no frame to spare. */
static inline __attribute__((always_inline)) void descend(struct walker *walker)
{
    if (stacks.random)
        draw_plan(walker);
    if (null_terminated)
        sites_enter_framed(walker->plan);
    else if (stacks.base == BASE_FIBER)
        sites_enter_fiber(walker->plan);
    else if (stacks.base == BASE_INTERPRETED)
        sites_enter_interpreted(walker->plan);
    else if (stacks.base)
        sites_enter_wild(walker->plan, stacks.base == BASE_WILD ? 0x1234 : 0x123400001234);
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

static void use_signal_stack(void)
{
    if (stacks.signal_stack)
        sigaltstack(&(stack_t){.ss_sp = job_allocate(1, STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
}

static void *thread_main(void *number)
{
    struct timer timer = {0};
    struct walker walker = {0};
    start_walker(&walker, (int)(intptr_t)number, &timer, new_buffer());
    use_signal_stack();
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
    use_signal_stack();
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

/* Each walk makes an unwinder meet the library that is about to go. */
static void load_plugins(const char *prefix)
{
    static struct timer timer;
    struct walker walker = {0};
    void **ips = new_buffer();
    for (int turn = 0; turn <= stacks.reloads; turn++) {
        for (uint32_t i = 0; i < table_count; i++)
            tables[i] = code_load(prefix, (int)i);
        if (!turn)
            start_walker(&walker, 0, &timer, ips);
        if (turn < stacks.reloads) {
            draw_plan(&walker);
            descend(&walker);
        }
    }
    free(walker.plan);
    free(ips);
}

static void choose_sites(const char *prefix)
{
    if (null_terminated) {
        /* A frame-pointer walk needs a twin of the row's stack, and cares not whose code it is. */
        stacks.framed = true;
        stacks.code = CODE_PROGRAM;
    } else if (stacks.libraries) {
        table_count = stacks.libraries;
        load_plugins(prefix);
        return;
    }
    if (stacks.framed)
        stacks.sites = (int)sites_framed.functions;
    tables[0] = stacks.framed                               ? &sites_framed
                : stacks.bulky                              ? &sites_large
                : stacks.sites > (int)sites_plain.functions ? &sites_many
                                                            : &sites_plain;
    if (stacks.code)
        tables[0] = code_generate(tables[0]);
}

int main(int argc, char **argv)
{
    if ((!job && !job_attach()) || job->stacks.libraries > (argc > 1 ? MAX_TABLES : 0))
        job_fail("%s is run by unspool-bench", argv[0]);
    stacks = job->stacks;
    rlim_t limit = (rlim_t)stacks.limit_mib << 20;
    if (limit)
        setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
    local_load();
    for (int i = 0; i < job->column_count; i++)
        null_terminated |= job->columns[i].method == METHOD_FRAME_POINTERS;
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    choose_sites(argv[1]);

    bool slow = job->pass == PASS_CHECK || job->columns[0].slow;
    long levels = LEVELS / (slow ? SLOW_DIVISOR : 1) / (stacks.threads / 8 + 1);
    if (stacks.trapped || stacks.base)
        levels /= 10;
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
