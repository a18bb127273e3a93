/* warm CASE: traces through ./plugin.so that have less and less to do.
 *   counts    the loader's counts are found, and tell each change
 *   quiet     a warm trace makes no system call
 *   prepared  after unspool_prepare, a first trace reads no unwind table
 *   sampled   nor does a warm one make a system call on a coroutine, through frames that were
 * sampled code      unregistered code, at one address, changes its frame with no flush */
#define NATIVE_ONLY
#include <sys/prctl.h>

#include "harm/harm.h"
#include "local/loader_counts.h"

static void (*action)(struct shadow *shadow);

static FRAME void land(struct shadow *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    action(shadow);
}

static FRAME void visit(through_fn *through, void (*wanted)(struct shadow *shadow))
{
    struct shadow shadow = {0};
    SHADOW_ENTER(&shadow);
    action = wanted;
    through(&shadow, land);
}

static void check_counts(void *library)
{
    uint64_t states[5] = {loader_state()};
    dlclose(library);
    states[1] = loader_state();
    load_plugin("./plugin.so", &library);
    states[2] = loader_state();
#ifdef __GLIBC__
    must((library = dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW)));
#endif
    states[3] = loader_state();
    dlclose(library);
    states[4] = loader_state();
    for (int i = 0; i < 5; i++) {
        must(loader_is_at_rest(states[i]));
        for (int earlier = 0; earlier < i; earlier++)
            must(states[earlier] != states[i]);
    }
    must(loader_state() == states[4]);
}

static FRAME void trace_quietly(struct shadow *shadow)
{
    enum { STRICT = 1 };
    SHADOW_ENTER(shadow);
    for (volatile int round = -8; round < 1000; round++) {
        if (!round && prctl(PR_SET_SECCOMP, STRICT, 0, 0, 0))
            exit(CANNOT_RUN);
        must(traces_right(ENTRY_NATIVE, shadow));
    }
    syscall(SYS_exit, 0);
}

/* Only frames of ours are asked for, as the root's are not prepared. */
static FRAME void trace_without_a_miss(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    void *ips[4];
    int64_t misses = unspool_stat(UNSPOOL_STAT_MISSES);
    int count = unspool_backtrace(ips, 4);
    must(count == 4 && (uintptr_t)ips[3] == shadow->notes[shadow->depth - 3].address);
    must(misses == unspool_stat(UNSPOOL_STAT_MISSES));
}

static FRAME void trace_twice(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    for (volatile int i = 0; i < 2; i++)
        must(traces_right(ENTRY_NATIVE, shadow));
}

/* The first trace through a plugin sets a watch on the loader, and goes by the unwind tables. The
 * tables that are prepared before a dlopen serve after it, and those of an unloaded plugin go. */
static void check_prepared(through_fn *through, void *library)
{
    void *other;
    visit(load_plugin("./other.so", &other), trace_twice);
    int64_t before = unspool_stat(UNSPOOL_STAT_BYTES);
    must(unspool_prepare() == 0);
    int64_t prepared = unspool_stat(UNSPOOL_STAT_BYTES);
    dlclose(other);
    visit(through, trace_without_a_miss);
    must(prepared > before && unspool_prepare() == 0);
    must(unspool_stat(UNSPOOL_STAT_BYTES) == prepared - PAGE);
    dlclose(library);
    must(unspool_prepare() == 0 && unspool_stat(UNSPOOL_STAT_BYTES) == prepared - 2 * PAGE);
}

#ifdef __GLIBC__ /* musl has no getcontext */
static ucontext_t coroutine;

static FRAME void sample_below(int frames)
{
    void *ips[FRAMES_MAX];
    ucontext_t context;
    if (frames)
        sample_below(frames - 1);
    getcontext(&context);
    must(frames || unspool_trace(&context, 0, ips, NULL, FRAMES_MAX, NULL) > 1);
}

/* The context is taken once, as that is a system call too. */
static ucontext_t innermost;

static FRAME void sample_quietly(int frames, int rounds)
{
    enum { STRICT = 1 };
    volatile char bulk[PAGE + 512];
    void *ips[FRAMES_MAX];
    bulk[0] = 0;
    if (frames)
        sample_quietly(frames - 1, rounds);
    else
        getcontext(&innermost);
    for (volatile int round = -8; !frames && round < rounds; round++) {
        if (!round && prctl(PR_SET_SECCOMP, STRICT, 0, 0, 0))
            exit(CANNOT_RUN);
        must(unspool_trace(&innermost, 0, ips, NULL, 6, NULL) == 6);
    }
    if (rounds)
        syscall(SYS_exit, 0);
    bulk[0]++;
}

static void on_coroutine(void)
{
    sample_quietly(8, 100);
}

static void check_sampled(void)
{
    must(unspool_prepare() == 0);
    /* Samples that differ have the memo set aside, so the next one walks every frame. */
    for (int i = 0; i < 40; i++)
        sample_below(i * 7 % 13);
    sample_quietly(8, 0);
    getcontext(&coroutine);
    coroutine.uc_stack =
        (stack_t){.ss_sp = map_bytes(32 * PAGE, MAP_PRIVATE), .ss_size = 32 * PAGE};
    makecontext(&coroutine, on_coroutine, 0);
    setcontext(&coroutine);
}
#endif

static FRAME void trace_to_nowhere(struct shadow *shadow)
{
    (void)shadow;
    void *ips[FRAMES_MAX];
    enum unspool_end end;
    unspool_trace(NULL, 0, ips, NULL, FRAMES_MAX, &end);
    must(end == UNSPOOL_END_BAD_ADDRESS);
}

/* The function has no frame pointer, so its guess is the size that its epilogue adds. The first
 * time it is unmapped while a trace looks. */
static uint8_t *code;

static FRAME void hide_code(struct shadow *shadow)
{
    static uint8_t saved[PAGE];
    memcpy(saved, code, PAGE);
    must(!munmap(code, PAGE));
    trace_to_nowhere(shadow);
    must(mmap(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
         code);
    memcpy(code, saved, PAGE);
}

static void check_code(void)
{
    enum { START = 512 };
    code = (uint8_t *)map_bytes(3 * PAGE, MAP_PRIVATE) + PAGE;
    must(!mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
    for (uint8_t frame = 8; frame < 128; frame += 16) {
        const uint8_t function[] = {
            0x48, 0x89, 0xf0,        /* mov %rsi, %rax */
            0x48, 0x8b, 0x34, 0x24,  /* mov (%rsp), %rsi */
            0x48, 0x83, 0xec, frame, /* sub $frame, %rsp */
            0xff, 0xd0,              /* call *%rax */
            0x48, 0x83, 0xc4, frame, /* add $frame, %rsp */
            0xc3,                    /* ret */
        };
        memcpy(code + START, function, sizeof function);
        if (frame == 8)
            visit((through_fn *)(code + START), hide_code);
        visit((through_fn *)(code + START), trace_twice);
    }
}

int main(int argc, char **argv)
{
    void *library;
    through_fn *through = load_plugin("./plugin.so", &library);
    must(argc == 2);
    if (!strcmp(argv[1], "counts"))
        check_counts(library);
    else if (!strcmp(argv[1], "quiet"))
        visit(through, trace_quietly);
    else if (!strcmp(argv[1], "prepared"))
        check_prepared(through, library);
#ifdef __GLIBC__
    else if (!strcmp(argv[1], "sampled"))
        check_sampled();
#endif
    else
        check_code();
    return 0;
}
