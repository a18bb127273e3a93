#include "bench.h"

#define STACKS(deep, from, ...) \
    .stacks = {.depth = (deep), .sites = (from), .threads = 1, __VA_ARGS__}
#define THREADS(count, is_random) \
    .stacks = {.depth = 30, .sites = 2048, .threads = (count), .random = (is_random)}
#define IN(real, at) .program = PROGRAM_##real, .trigger = TRIGGER_##at

const struct row rows[] = {
    {"repeated", "one 30-deep stack, repeated", run_stacks, 3, .quick = true, STACKS(30, 2048, )},
    {"random", "a new random stack each time, among 2,048 functions", run_stacks, 3, .quick = true,
     STACKS(30, 2048, .random = true)},
    {"malloc-python3", "every malloc of python3", run_program, 10, .quick = true,
     IN(PYTHON3, MALLOC)},
    {"malloc-cc1plus", "every malloc of cc1plus", run_program, 20, IN(CC1PLUS, MALLOC)},
    {"malloc-command", "every malloc of the command", run_program, 10, .quick = true,
     IN(COMMAND, MALLOC)},
    {"sigprof-python3", "SIGPROF at 200 Hz in python3", run_program, 10, IN(PYTHON3, SIGPROF)},
    {"sigprof-cc1plus", "SIGPROF at 200 Hz in cc1plus", run_program, 30, .quick = true,
     IN(CC1PLUS, SIGPROF)},
    {"sigprof-command", "SIGPROF at 200 Hz in the command", run_program, 10, .quick = true,
     IN(COMMAND, SIGPROF)},
    {"first-python3", "the first trace of python3", run_program, 3, IN(PYTHON3, FIRST)},
    {"first-cc1plus", "the first trace of cc1plus", run_program, 3, .quick = true,
     IN(CC1PLUS, FIRST)},
    {"first-command", "the first trace of the command", run_program, 3, .quick = true,
     IN(COMMAND, FIRST)},

    {"framed-repeated", "built with frame pointers, one stack", run_stacks, 1,
     STACKS(30, 2048, .framed = true)},
    {"framed-random", "built with frame pointers, random stacks", run_stacks, 1,
     STACKS(30, 2048, .framed = true, .random = true)},
    {"dlopen-repeated", "through four dlopened libraries, one stack", run_stacks, 1,
     STACKS(30, 2048, .libraries = 4)},
    {"dlopen-random", "through four dlopened libraries, random stacks", run_stacks, 1,
     STACKS(30, 2048, .libraries = 4, .random = true)},
    {"coroutines", "1,000 coroutines in turn, each with a stack of its own", run_stacks, 2,
     STACKS(30, 2048, .coroutines = 1000)},

    {"depth-5-repeated", "one 5-deep stack", run_stacks, 1, STACKS(5, 2048, .batch = 8)},
    {"depth-30-repeated", "one 30-deep stack", run_stacks, 1, STACKS(30, 2048, )},
    {"depth-300-repeated", "one 300-deep stack", run_stacks, 1, STACKS(300, 2048, )},
    {"depth-3000-repeated", "one 3,000-deep stack", run_stacks, 1, STACKS(3000, 2048, )},
    {"depth-5-random", "random 5-deep stacks", run_stacks, 1, STACKS(5, 2048, .random = true)},
    {"depth-30-random", "random 30-deep stacks", run_stacks, 1, STACKS(30, 2048, .random = true)},
    {"depth-300-random", "random 300-deep stacks", run_stacks, 1,
     STACKS(300, 2048, .random = true)},
    {"depth-3000-random", "random 3,000-deep stacks", run_stacks, 1,
     STACKS(3000, 2048, .random = true)},

    {"sites-1k", "random stacks among 1,000 call sites", run_stacks, 1,
     STACKS(30, 1000, .random = true)},
    {"sites-10k", "random stacks among 10,000 call sites", run_stacks, 1,
     STACKS(30, 10000, .random = true)},
    {"sites-100k", "random stacks among 100,000 call sites", run_stacks, 3,
     STACKS(30, 100000, .random = true)},
    {"sites-1m", "random stacks among 1,000,000 call sites", run_stacks, 6,
     STACKS(30, 1000000, .random = true)},

    {"threads-1-repeated", "1 thread, one stack", run_stacks, 1, THREADS(1, false)},
    {"threads-2-repeated", "2 threads, one stack each", run_stacks, 1, THREADS(2, false)},
    {"threads-64-repeated", "64 threads, one stack each", run_stacks, 2, THREADS(64, false)},
    {"threads-1-random", "1 thread, random stacks", run_stacks, 1, THREADS(1, true)},
    {"threads-2-random", "2 threads, random stacks", run_stacks, 1, THREADS(2, true)},
    {"threads-64-random", "64 threads, random stacks", run_stacks, 2, THREADS(64, true)},

    {"step-repeated", "a loop of unw_step and unw_get_reg, one stack", run_steps, 2,
     STACKS(30, 2048, )},
    {"step-random", "a loop of unw_step and unw_get_reg, random stacks", run_steps, 2,
     STACKS(30, 2048, .random = true)},
};

const int row_count = sizeof rows / sizeof *rows;
