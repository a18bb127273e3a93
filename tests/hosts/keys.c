/* Protection keys bar a thread from reading sound text and stacks. Traces must be whole all the
 * same, and must leave the thread's rights as they were. */
#include <sys/syscall.h>

#include "harm/places.h"
#include "support/probe.h"

enum { NO_ACCESS = 1 };

static long key;

static unsigned rights(void)
{
    unsigned value;
    __asm__ volatile("rdpkru" : "=a"(value) : "c"(0) : "rdx");
    return value;
}

static void at_place(struct shadow *shadow)
{
    SHADOW_ALLOW_GAP(shadow);
    unsigned before = rights();
    probe(shadow);
    must(rights() == before);
}

static void protect(const void *start, size_t size, int protection, long with_key)
{
    uintptr_t first = (uintptr_t)start & -PAGE;
    must(!syscall(SYS_pkey_mprotect, first, (uintptr_t)start + size - first, protection, with_key));
}

/* A key of -1 gets the kernel's own for execute-only memory. */
static void protect_text(int protection, long with_key)
{
    extern const char _init[], etext[];
    void *library;
    protect(_init, etext - _init, protection, with_key);
    protect((const void *)load_plugin("./plugin-bare.so", &library), 1, protection, with_key);
}

static void go_everywhere(void)
{
    struct shadow shadow = {0};
    for (int i = 0; i < PLACE_COUNT; i++)
        places[i].go(&shadow);
}

static void execute_only(void)
{
    protect_text(PROT_EXEC, -1);
    go_everywhere();
}

static void keyed_text(void)
{
    protect_text(PROT_READ | PROT_EXEC, syscall(SYS_pkey_alloc, 0, NO_ACCESS));
    go_everywhere();
}

/* Unannounced, with a frame pointer: push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static FRAME void generated(void)
{
    static const char code[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";
    char *page = memcpy(map_bytes(PAGE, MAP_PRIVATE), code, sizeof code);
    protect(page, PAGE, PROT_EXEC, -1);
    struct shadow shadow = {0};
    SHADOW_ENTER(&shadow);
    SHADOW_ALLOW_GAP(&shadow);
    ((void (*)(struct shadow *, void (*)(struct shadow *)))page)(&shadow, in_plain_code);
}

static FRAME void signal_below(struct shadow *shadow, bool is_keyed)
{
    SHADOW_ENTER(shadow);
    char bytes[4 * PAGE];
    __asm__ volatile("" : : "r"(bytes) : "memory");
    if (is_keyed)
        protect((void *)((uintptr_t)bytes - 4 * PAGE), 10 * PAGE, PROT_READ | PROT_WRITE, key);
    on_signal_stack(shadow);
}

/* The first traces find the stack readable. The room keeps the key off what lies above it. */
static FRAME void keyed_stack(void)
{
    static struct shadow shadow;
    SHADOW_ENTER(&shadow);
    __asm__ volatile("" : : "r"(__builtin_alloca(4 * PAGE)) : "memory");
    at_place(&shadow);
    in_plain_code(&shadow);
    signal_below(&shadow, false);
    signal_below(&shadow, true);
}

static void keyed_coroutine(void)
{
    run_on(places_state.coroutine_stack, PLACE_STACK_BYTES, keyed_stack);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"execute-only", execute_only},
                  {"text", keyed_text},
                  {"generated", generated},
                  {"stack", keyed_stack},
                  {"coroutine", keyed_coroutine}};
    size_t chosen = 0;
    while (argc > 1 && strcmp(argv[1], scenes[chosen].name) != 0)
        must(++chosen < sizeof scenes / sizeof *scenes);
    key = syscall(SYS_pkey_alloc, 0, 0);
    if (key < 0)
        return CANNOT_RUN;
    prepare_places();
    scenes[chosen].play();
    return probe_verdict();
}
