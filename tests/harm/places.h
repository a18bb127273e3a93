/* The kinds of place from which a program may trace. Each place notes its frames, and calls
 * `at_place`, which the fixture defines. After prepare_places, only the thread's needs mmap. */
#pragma once
#include "harm.h"

static void at_place(struct shadow *shadow);

enum { PLACE_STACK_BYTES = 256 << 10, PLACE_DEPTH = 30 };

static struct {
    struct shadow *shadow;
    through_fn *with_id, *without_id;
    char *coroutine_stack;
} places_state;

static inline void prepare_places(void)
{
    void *library;
    places_state.with_id = load_plugin("./plugin.so", &library);
    places_state.without_id = load_plugin("./plugin-bare.so", &library);
    places_state.coroutine_stack = map_bytes(PLACE_STACK_BYTES, MAP_PRIVATE);
    use_signal_stack(map_bytes(PLACE_STACK_BYTES, MAP_PRIVATE), PLACE_STACK_BYTES);
}

/* Deep enough to span several pages. */
static FRAME void descend(struct shadow *shadow, int levels)
{
    SHADOW_ENTER(shadow);
    char bytes[700];
    __asm__ volatile("" : : "r"(bytes) : "memory");
    if (levels)
        descend(shadow, levels - 1);
    else
        at_place(shadow);
}

static FRAME void in_plain_code(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    descend(shadow, PLACE_DEPTH);
}

static FRAME void landing(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(plugin, shadow, return_address);
    SHADOW_ENTER(shadow);
    in_plain_code(shadow);
}

static FRAME void in_library(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    places_state.with_id(shadow, landing);
}

static FRAME void in_library_without_id(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    places_state.without_id(shadow, landing);
}

static FRAME void place_handler(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    SHADOW_SCOPE(interrupted, places_state.shadow, CONTEXT_PC((ucontext_t *)context));
    SHADOW_ENTER(places_state.shadow);
    in_plain_code(places_state.shadow);
}

static FRAME void signal_with(struct shadow *shadow, int flags)
{
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    places_state.shadow = shadow;
    handle(SIGUSR1, place_handler, flags);
    raise(SIGUSR1);
}

static FRAME void in_handler(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    signal_with(shadow, 0);
}

static FRAME void on_signal_stack(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    signal_with(shadow, SA_ONSTACK);
}

static FRAME void place_coroutine(void)
{
    struct shadow shadow = {0};
    SHADOW_ENTER(&shadow);
    in_library(&shadow);
}

static FRAME void place_signalled_coroutine(void)
{
    struct shadow shadow = {0};
    SHADOW_ENTER(&shadow);
    in_handler(&shadow);
}

static inline void in_coroutine(struct shadow *shadow)
{
    (void)shadow;
    run_on(places_state.coroutine_stack, PLACE_STACK_BYTES, place_coroutine);
}

static inline void in_coroutines_handler(struct shadow *shadow)
{
    (void)shadow;
    run_on(places_state.coroutine_stack, PLACE_STACK_BYTES, place_signalled_coroutine);
}

static FRAME void *place_thread(void *unused)
{
    struct shadow shadow = {0};
    SHADOW_ENTER(&shadow);
    in_plain_code(&shadow);
    return unused;
}

static inline void in_thread(struct shadow *shadow)
{
    (void)shadow;
    pthread_join(start_thread(place_thread, NULL), NULL);
}

static const struct place {
    const char *name;
    void (*go)(struct shadow *shadow);
} places[] = {
    {"plain code", in_plain_code},
    {"a loaded library", in_library},
    {"a library without a build-id", in_library_without_id},
    {"a signal handler", in_handler},
    {"a signal stack", on_signal_stack},
    {"a coroutine", in_coroutine},
    {"a handler on a coroutine", in_coroutines_handler},
    {"a thread", in_thread},
};

enum { PLACE_COUNT = sizeof places / sizeof *places };
