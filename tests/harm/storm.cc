// Each thread's timer fires every few tens of microseconds, and its handler traces.
#include <cerrno>
#include <ctime>
#include <link.h>

#include "harm.h"
#include "support/sites.h"

DEFINE_SITES(many_sites, 6000);

namespace
{

// ThreadSanitizer holds a signal back, and calls the handler later from its own code.
#ifdef UNSPOOL_RACE_CHECK
enum { THREADS = 2, SAMPLES = 1000, IS_DEFERRED = true };
#else
enum { THREADS = 2, SAMPLES = 12000, IS_DEFERRED = false };
#endif

// Shared with the parent.
struct Tally {
    long samples, wrong_samples, cut_short, wrong_traces;
} * tally;
long goal;

// The return address of the thread's outermost function, while that runs.
thread_local void *volatile anchor;

long count(long *counter)
{
    return __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

bool is_over()
{
    return __atomic_load_n(&tally->samples, __ATOMIC_RELAXED) >= goal;
}

// One shot at a time, so that the thread gets on however slow the handler is.
void arm(timer_t timer, long least_ns)
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    itimerspec when = {{0, 0}, {0, least_ns + now.tv_nsec % 30000}};
    timer_settime(timer, 0, &when, nullptr);
}

void start_timer(timer_t *timer)
{
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event.sigev_value.sival_ptr = timer;
    event._sigev_un._tid = gettid();
    must(timer_create(CLOCK_MONOTONIC, &event, timer) == 0);
    arm(*timer, 1000);
}

FRAME void on_timer(int, siginfo_t *info, void *context)
{
    int error = errno;
    void *ips[FRAMES_MAX];
    int entry = int(count(&tally->samples) % ENTRY_COUNT);
    int frames = entry_trace(entry, ips, FRAMES_MAX);
    uintptr_t pc = CONTEXT_PC(static_cast<ucontext_t *>(context));
    if (frames < 3 || ips[1] != __builtin_return_address(0) ||
        (!IS_DEFERRED && uintptr_t(ips[2]) != pc))
        count(&tally->wrong_samples);
    while (frames && ips[frames - 1] != anchor)
        frames--;
    if (anchor && !frames)
        count(&tally->cut_short);
    if (!is_over())
        arm(*static_cast<timer_t *>(info->si_value.sival_ptr), 15000);
    errno = error;
}

struct Job {
    void (*work)();
    bool repeats;
    timer_t timer;
    pthread_t thread;
};

// The timer outlives the thread, so that signals also land in its exit.
FRAME void *run_job(void *arg)
{
    Job *job = static_cast<Job *>(arg);
    anchor = __builtin_return_address(0);
    start_timer(&job->timer);
    do
        job->work();
    while (job->repeats && !is_over());
    anchor = nullptr;
    return nullptr;
}

void allocate()
{
    void *volatile blocks[32];
    for (int i = 0; i < 32; i++)
        blocks[i] = malloc(size_t(16) << i % 15);
    for (void *block : blocks)
        free(block);
}

void load()
{
    void *library;
    load_plugin("./plugin.so", &library)(nullptr, [](shadow *, uintptr_t) {});
    dlclose(library);
}

void iterate()
{
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
}

FRAME void thrower(int levels)
{
    struct Guard {
        ~Guard()
        {
            __asm__ volatile("");
        }
    } guard;
    if (!levels)
        throw 0;
    thrower(levels - 1);
}

void catcher()
{
    try {
        thrower(4);
    } catch (int) {
    }
}

FRAME void trace_at(void *)
{
    static thread_local int turn;
    shadow notes;
    notes.depth = 0;
    shadow_push(&notes, uintptr_t(anchor), "the thread");
    SHADOW_ALLOW_GAP(&notes);
    SHADOW_ENTER(&notes);
    if (!traces_right(turn++ / 8 % ENTRY_COUNT, &notes))
        count(&tally->wrong_traces);
}

void trace()
{
    trace_at(nullptr);
}

void grow()
{
    many_sites(trace_at, nullptr);
}

void flush()
{
    trace();
    entry_flush(int(tally->samples % ENTRY_COUNT));
}

template <void (*work)()> void in_new_thread()
{
    Job job = {work, false, nullptr, 0};
    pthread_join(start_thread(run_job, &job), nullptr);
    timer_delete(job.timer);
}

const struct Scene {
    const char *name;
    void (*work)();
    int processes;
    bool is_all_described; // the CFI is right at every instruction, so no sample may be cut short
} scenes[] = {
    {"malloc", allocate, 1, true},
    {"dlopen and dlclose", load, 2, false},
    {"dl_iterate_phdr", iterate, 1, true},
    {"throw", catcher, 2, false},
    {"thread start and exit", in_new_thread<allocate>, 2, false},
    {"a warm trace", trace, 1, true},
    {"a process's first trace", trace, SAMPLES / 60, true},
    {"a thread's first trace", in_new_thread<trace>, 2, false},
    {"a growing table", grow, 10, true},
    {"a flush", flush, 2, true},
};

void play(const Scene &scene)
{
    Job jobs[THREADS];
    handle(SIGPROF, on_timer, 0);
    for (Job &job : jobs) {
        job = {scene.work, true, nullptr, 0};
        job.thread = start_thread(run_job, &job);
    }
    for (Job &job : jobs)
        pthread_join(job.thread, nullptr);
    _exit(0);
}

} // namespace

int main()
{
    bool is_harmless = true;
    tally = reinterpret_cast<Tally *>(map_bytes(PAGE, MAP_SHARED));
    for (const Scene &scene : scenes) {
        const char *fate = nullptr;
        *tally = {};
        for (int i = 0; i < scene.processes && !fate; i++) {
            goal = tally->samples + SAMPLES / scene.processes;
            pid_t child = fork_watched();
            if (!child)
                play(scene);
            fate = wait_for(child);
        }
        printf("%-24s %ld samples, %ld wrong, %ld cut short; %ld interrupted traces wrong%s%s\n",
               scene.name, tally->samples, tally->wrong_samples, tally->cut_short,
               tally->wrong_traces, fate ? "; " : "", fate ? fate : "");
        is_harmless &= !fate && !tally->wrong_samples && !tally->wrong_traces &&
                       !(scene.is_all_described && tally->cut_short);
    }
    return !is_harmless;
}
