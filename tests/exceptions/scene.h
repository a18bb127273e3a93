/* What the programs with named scenes share. A scene returns whether all went as it should. */
#pragma once
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <exception>
#include <initializer_list>

#define FRAME __attribute__((noinline))

using Callee = void();
/* Calls `callee`, and adds to *cleanups if an exception passes. */
using Through = void(Callee *callee, int *cleanups);

static thread_local int destroyed;

namespace
{
struct Counted {
    Counted() = default;
    Counted(const Counted &) = delete;
    ~Counted()
    {
        destroyed++;
    }
};

FRAME inline void thrower()
{
    const Counted counted;
    throw 42;
}

/* Whether thrower's exception comes out of the action after so many cleanups: when its sites are
 * new, and when they are known. */
template <typename Action> bool is_caught(int cleanups, Action action)
{
    for (volatile int round = 0; round < 3; round++) {
        destroyed = 0;
        try {
            action();
            return false;
        } catch (int value) {
            if (value != 42 || destroyed != cleanups) {
                printf("round %d: %d cleanups, not %d\n", round, destroyed, cleanups);
                return false;
            }
        }
    }
    return true;
}

/* Whether the search fails, so that nothing is cleaned up. */
template <typename Action> bool is_uncaught(Action action)
{
    static jmp_buf terminated;
    destroyed = 0;
    std::set_terminate([] { longjmp(terminated, 1); });
    if (setjmp(terminated))
        return !destroyed;
    try {
        action();
    } catch (...) {
    }
    return false;
}

template <typename Type> Type *symbol_of(void *library, const char *name)
{
    void *symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol) {
        puts(dlerror());
        exit(1);
    }
    return reinterpret_cast<Type *>(symbol);
}

struct Scene {
    const char *name;
    bool (*play)(char **arguments);
};

inline int play_scene(char **argv, std::initializer_list<Scene> scenes)
{
    for (const Scene &scene : scenes)
        if (argv[1] && !strcmp(argv[1], scene.name))
            return !scene.play(argv + 2);
    return 2;
}
} // namespace
