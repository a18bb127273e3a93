/* PROGRAM ROUNDS [faults]: takes seeded paths through a program of generate.c, and logs each event.
 * The log depends on nothing but the program, so every unwinder must give the same. */
#include "exceptions/random.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/random.h"

namespace std
{
void (*set_terminate(void (*handler)()) noexcept)();
}

bool is_exiting;

namespace
{
enum { DEPTH = 9, CALLS_MAX = 150, THREAD_INTERVAL = 8 };
enum : unsigned { DESTROYED = 1 << 20, TERMINATED, ESCAPED, RETURNED, FAULTED, EXITED };

uint64_t state;
int calls;
bool may_fault, may_exit;
sigjmp_buf terminated;

Word finish(Word value)
{
    static Derived kept(7);
    switch (random_below(&state, 9)) {
    case 0:
        throw int(value);
    case 1:
        throw Base(value);
    case 2:
        throw Derived(value);
    case 3:
        throw Other();
    case 4:
        throw &kept; /* NOLINT: a pointer is matched in its own way */
    case 5:
        if (may_exit && !is_exiting) {
            is_exiting = true;
            note(EXITED, value);
            pthread_exit(nullptr);
        }
        return 0;
    default:
        return value + 1;
    }
}

void *play(void *unused)
{
    calls = 0;
    is_exiting = false;
    if (sigsetjmp(terminated, 0)) {
        note(TERMINATED, 0);
    } else if (chance(16)) { /* with no handler at all */
        note(RETURNED, descend(DEPTH, 1));
    } else {
        try {
            note(RETURNED, descend(DEPTH, draw()));
        } catch (...) {
            if (is_exiting)
                throw;
            note(ESCAPED, 0);
        }
    }
    return unused;
}
} // namespace

void note(unsigned id, Word value) noexcept
{
    static const char *const names[] = {"destroyed", "terminated", "escaped",
                                        "returned",  "faulted",    "exited"};
    printf("%s %u %lx\n", id < DESTROYED ? "passed" : names[id - DESTROYED], id, value);
}

Word draw() noexcept
{
    return random_next(&state);
}

bool chance(unsigned one_in) noexcept
{
    return !random_below(&state, one_in);
}

void use(void *memory) noexcept
{
    *static_cast<volatile char *>(memory) = 1;
}

const Word *nowhere() noexcept
{
    static const Word sound = 3;
    return may_fault ? nullptr : &sound;
}

Word descend(int depth, Word value)
{
    if (depth <= 0 || ++calls > CALLS_MAX || chance(8))
        return finish(value);
    return functions[random_below(&state, function_count)](depth - 1, value);
}

Word descend_with(int depth, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i)
{
    return descend(depth, a + b + c + d + e + f + g + h + i) + 1;
}

Busy::~Busy()
{
    const bool could_exit = may_exit;
    may_exit = false;
    try {
        note(id, descend(depth / 2, id));
    } catch (...) {
        note(id, 0);
    }
    may_exit = could_exit;
}

Base::~Base()
{
    note(DESTROYED, value);
}

int main(int argc, char **argv)
{
    may_fault = argc > 2;
    struct sigaction action = {};
    action.sa_flags = SA_NODEFER;
    action.sa_handler = [](int) {
        note(FAULTED, 0);
        throw 11;
    };
    if (may_fault)
        sigaction(SIGSEGV, &action, nullptr);
    std::set_terminate([] { siglongjmp(terminated, 1); });

    for (int round = 0; round < atoi(argv[1]); round++) {
        pthread_t thread;
        state = round;
        may_exit = round % THREAD_INTERVAL == 1;
        if (!may_exit)
            play(nullptr);
        else if (pthread_create(&thread, nullptr, play, nullptr) || pthread_join(thread, nullptr))
            return 1;
    }
    return 0;
}
