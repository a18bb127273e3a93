/* throws plain|cleanup|backtrace DEPTH THREADS MILLISECONDS [PLUGIN]
 *
 * Prints the CPU nanoseconds of one throw or backtrace, a number that sums up what it did, and the
 * library whose unwinder did it. With 0 milliseconds it times the process's first. With a plugin,
 * which is a copy of this program, that does the work. */
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <thread>
#include <unwind.h>
#include <vector>

namespace
{
enum class Kind { plain, cleanup, backtrace };
constexpr int DEPTH_MAX = 100;
/* From one descent, whose own cost would otherwise show. */
constexpr int BACKTRACES = 50;

using Level = void(int depth, uint64_t &done);

struct Counted {
    uint64_t &done;
    ~Counted()
    {
        done++;
    }
};

/* An address's place in its page is the same in every run. */
_Unwind_Reason_Code note(_Unwind_Context *context, void *done)
{
    *static_cast<uint64_t *>(done) += _Unwind_GetIP(context) % 4096;
    return _URC_NO_REASON;
}

/* Every level is a function of its own. */
template <Kind kind, int number> __attribute__((noinline)) void level(int depth, uint64_t &done)
{
    const auto go_on = [&]() __attribute__((always_inline))
    {
        if (depth > 1)
            level<kind, (number + 1) % DEPTH_MAX>(depth - 1, done);
        else if (kind == Kind::backtrace)
            for (int i = 0; i < BACKTRACES; i++)
                _Unwind_Backtrace(note, &done);
        else
            throw int{number};
    };
    if (kind == Kind::cleanup) {
        const Counted counted{done};
        go_on();
    } else {
        go_on();
    }
    done += number + 1;
}

double cpu_nanoseconds()
{
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

struct Outcome {
    double nanoseconds;
    uint64_t done;
};

__attribute__((noinline)) Outcome run_batch(Level *first, int depth, int count)
{
    uint64_t done = 0;
    const double start = cpu_nanoseconds();
    for (int i = 0; i < count; i++) {
        try {
            first(depth, done);
        } catch (int number) {
            done += number + 1;
        }
    }
    return {(cpu_nanoseconds() - start) / count, done / count};
}

/* The batch doubles until it is long enough, and the shorter ones warm it up. */
Outcome measure(Level *first, int depth, int milliseconds)
{
    for (int count = 1;; count *= 2) {
        const Outcome outcome = run_batch(first, depth, count);
        if (outcome.nanoseconds * count >= milliseconds * 1e6)
            return outcome;
    }
}
} // namespace

extern "C" int throws_main(char **argv)
{
    Level *const first = !strcmp(argv[1], "plain")     ? level<Kind::plain, 0>
                         : !strcmp(argv[1], "cleanup") ? level<Kind::cleanup, 0>
                                                       : level<Kind::backtrace, 0>;
    const int depth = atoi(argv[2]), milliseconds = atoi(argv[4]);
    std::vector<Outcome> outcomes(atoi(argv[3]));
    std::vector<std::thread> threads;
    std::atomic<size_t> ready{0};
    const auto work = [&](size_t i) {
        cpu_nanoseconds();
        for (ready++; ready < outcomes.size();)
            std::this_thread::yield();
        outcomes[i] = measure(first, depth, milliseconds);
    };
    for (size_t i = 1; i < outcomes.size(); i++)
        threads.emplace_back(work, i);
    work(0);
    for (std::thread &thread : threads)
        thread.join();

    Outcome sum{};
    for (const Outcome &outcome : outcomes) {
        sum.nanoseconds += outcome.nanoseconds;
        sum.done += outcome.done;
    }
    if (first == level<Kind::backtrace, 0>)
        sum.nanoseconds /= BACKTRACES;
    Dl_info unwinder;
    if (!dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &unwinder))
        return 1;
    printf("%f %lu %s\n", sum.nanoseconds / (double)outcomes.size(), sum.done, unwinder.dli_fname);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 6)
        return argc == 5 ? throws_main(argv) : 2;
    void *plugin = dlopen(argv[5], RTLD_NOW);
    void *entry = plugin ? dlsym(plugin, "throws_main") : nullptr;
    return entry ? reinterpret_cast<decltype(&throws_main)>(entry)(argv) : 1;
}
