/* Traces through generated code. Usage: traces WAY CASE, where WAY says how the code is announced.
 */
#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include "generate.h"
#include "support/libgcc.h"
#include "support/probe.h"

void __register_frame(const void *), __deregister_frame(const void *);
void __register_frame_info(const void *, void *), *__deregister_frame_info(const void *);

enum { BASE_DISTANCE = 4096 };

static const char *way;

struct function {
    struct generated *generated;
    void *libgcc_object[16];
    int32_t table[2];
    unw_dyn_info_t info;
};

static bool way_is(const char *name)
{
    return !strcmp(way, name);
}

static void expect(bool holds, const char *what)
{
    if (!holds)
        probe_fault(way, 0, "expected", what);
}

/* Each library has its own registry, and only libgcc's calls reach both. */
static void announce(struct function *function, unsigned frame)
{
    struct generated *generated = function->generated;
    generate(generated, frame);
    if (way_is("libgcc")) {
        __register_frame(&generated->frames);
    } else if (way_is("libgcc-info")) {
        __register_frame_info(&generated->frames, function->libgcc_object);
    } else {
        expect(!unspool_jit_add(&generated->frames, sizeof generated->frames), "to add");
        /* Offsets count from `base`, but with IP_OFFSET those of code count from start_ip. */
        uintptr_t code = (uintptr_t)generated->code, base = code - BASE_DISTANCE;
        function->table[0] = way_is("ip-offset") ? 0 : BASE_DISTANCE;
        function->table[1] = (int32_t)((uintptr_t)&generated->frames.fde - base);
        function->info = (unw_dyn_info_t){
            .start_ip = code,
            .end_ip = code + GENERATED_CODE_BYTES,
            .format = way_is("ip-offset") ? UNW_INFO_FORMAT_IP_OFFSET
                      : way_is("table")   ? UNW_INFO_FORMAT_TABLE
                                          : UNW_INFO_FORMAT_REMOTE_TABLE,
            .u.rti = {.segbase = base, .table_len = 1, .table_data = (uintptr_t)function->table}};
        _U_dyn_register(&function->info);
    }
}

static void withdraw(struct function *function)
{
    const void *frames = &function->generated->frames;
    if (way_is("libgcc")) {
        __deregister_frame(frames);
    } else if (way_is("libgcc-info")) {
        expect(__deregister_frame_info(frames) == function->libgcc_object, "libgcc's object back");
    } else {
        expect(!unspool_jit_remove(frames), "to remove");
        _U_dyn_cancel(&function->info);
    }
}

struct visit {
    struct shadow shadow;
    void (*action)(struct shadow *shadow);
};

static FRAME void land(void *argument, uintptr_t return_address)
{
    struct visit *visit = argument;
    SHADOW_SCOPE(generated, &visit->shadow, return_address);
    SHADOW_ENTER(&visit->shadow);
    visit->action(&visit->shadow);
}

/* Runs `action` on top of the function. */
static FRAME void visit(const struct function *function, void (*action)(struct shadow *))
{
    struct visit state = {.action = action};
    SHADOW_ENTER(&state.shadow);
    ((generated_fn *)(void *)function->generated->code)(&state, land);
}

static FRAME void expect_dead_end(struct shadow *shadow)
{
    (void)shadow;
    void *ips[PROBE_FRAMES];
    for (int entry = 0; entry < ENTRY_COUNT; entry++)
        expect(entry_trace(entry, ips, PROBE_FRAMES) == 3, "an end at code that is not announced");
    enum unspool_end end;
    unspool_trace(NULL, 0, ips, NULL, PROBE_FRAMES, &end);
    expect(end == UNSPOOL_END_NO_INFO, "no information");
}

/* One address is given one frame after another, with no flush. */
static void reuse(struct function *function)
{
    for (unsigned frame = 0; frame <= GENERATED_FRAME_MAX; frame += 400) {
        generate(function->generated, frame);
        if (frame % 1200 == 0)
            visit(function, expect_dead_end);
        announce(function, frame);
        visit(function, probe);
        withdraw(function);
    }
    visit(function, expect_dead_end);
}

static _Unwind_Reason_Code seek_outermost(struct _Unwind_Context *context, void *argument)
{
    struct shadow *shadow = argument;
    if (_Unwind_GetIP(context) == shadow->notes[0].address)
        shadow->notes[0].name = NULL;
    return _URC_NO_REASON;
}

/* Its exceptions take the same path. */
static FRAME void ask_libgcc(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    probe(shadow);
    libgcc_unwind(seek_outermost, shadow);
    expect(!shadow->notes[0].name, "libgcc to know the frame too");
}

static atomic_long allocations;
#ifndef UNSPOOL_RACE_CHECK /* the sanitizer has its own */
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}
#endif

/* After the first round, any system call but read, write and exit is fatal. */
static FRAME void probe_quietly(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    long before = allocations;
    errno = EDOM;
    for (volatile int round = 0; round < 3; round = round + 1) {
        if (round == 1 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
            _exit(77);
        probe(shadow);
    }
    syscall(SYS_exit, probe_state.faults || allocations != before || errno != EDOM);
}

/* Code that nobody announced, with a frame pointer. */
static void generate_plainly(struct generated *generated)
{
#ifdef __x86_64__
    static const uint8_t code[] = {
        0x55, 0x48, 0x89, 0xe5, /* push %rbp; mov %rsp, %rbp */
        0x48, 0x83, 0xec, 0x70, /* sub $0x70, %rsp */
        0x48, 0x89, 0xf0,       /* mov %rsi, %rax */
        0x48, 0x8b, 0x75, 0x08, /* mov 8(%rbp), %rsi */
        0xff, 0xd0,             /* call *%rax */
        0x48, 0x83, 0xc4, 0x70, /* add $0x70, %rsp */
        0x5d, 0xc3,             /* pop %rbp; ret */
    };
#else
    static const uint32_t code[] = {
        0xa9b87bfd, 0x910003fd, /* stp x29, x30, [sp, #-128]!; mov x29, sp */
        0xaa0103f0, 0xaa1e03e1, /* mov x16, x1; mov x1, x30 */
        0xd63f0200,             /* blr x16 */
        0xa8c87bfd, 0xd65f03c0, /* ldp x29, x30, [sp], #128; ret */
    };
#endif
    generated_write(generated, code, sizeof code);
}

static atomic_bool is_over;
static atomic_long signals;
static _Thread_local struct shadow *visited;

static FRAME void on_signal(int number)
{
    (void)number;
    if (!visited)
        return;
    struct shadow copy = *visited;
    SHADOW_ALLOW_GAP(&copy);
    probe(&copy);
    signals++;
}

/* Announces and withdraws code, on top of generated code, while signals trace through both. */
static FRAME void churn(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    struct function function = {.generated = generated_map(1)};
    visited = shadow;
    for (unsigned round = 0; !is_over; round++) {
        announce(&function, round % 50 * 16);
        visit(&function, probe);
        withdraw(&function);
    }
    visited = NULL;
}

/* Gives the innermost note an address that the frames above it do not have too. */
static FRAME void start_churn(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    churn(shadow);
}

static void *churn_on(void *function)
{
    visit(function, start_churn);
    return NULL;
}

static void storm(struct function *function)
{
    enum { THREADS = 2, SIGNALS = 1000, FORKS = 10 };
    pthread_t threads[THREADS];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn_on, function);
    for (int i = 0; signals < SIGNALS; i++) {
        pthread_kill(threads[i % THREADS], SIGUSR1);
        usleep(20);
        if (i % 50 || i / 50 >= FORKS)
            continue;
        int status;
        pid_t child = fork();
        if (!child) {
            alarm(60);
            visit(function, probe);
            _exit(probe_state.faults != 0);
        }
        expect(waitpid(child, &status, 0) == child && !status, "a forked child to trace");
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static struct {
    uint8_t bytes[1 << 16];
    const uint8_t *handler_frame;
    void *ips[PROBE_FRAMES];
    enum unspool_end end;
} small;

static void on_small_stack(int number)
{
    (void)number;
    small.handler_frame = __builtin_frame_address(0);
    unspool_trace(NULL, 0, small.ips, NULL, PROBE_FRAMES, &small.end);
}

static FRAME void trace_on_small_stack(struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    enum { PAINT = 0xa5 };
    memset(small.bytes, PAINT, sizeof small.bytes);
    sigaltstack(&(stack_t){.ss_sp = small.bytes, .ss_size = sizeof small.bytes}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_small_stack, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    const uint8_t *lowest = small.bytes;
    while (*lowest == PAINT)
        lowest++;
    printf("a first trace took %td bytes of stack\n", small.handler_frame - lowest);
    expect(small.end == UNSPOOL_END_ROOT, "the root from a signal stack");
    expect(small.handler_frame - lowest <= TRACE_STACK_BYTES, "no more stack than is promised");
    probe(shadow);
}

/* Functions are announced one by one, and then every hundredth is visited. */
static void many(void)
{
    enum { COUNT = 100000 };
    struct generated *generated = generated_map(COUNT);
    struct function *functions = calloc(COUNT, sizeof *functions);
    for (size_t i = 0; functions && i < COUNT; i++) {
        functions[i].generated = &generated[i];
        announce(&functions[i], i % 31 * 16);
    }
    for (size_t i = 0; functions && i < COUNT; i += 100)
        visit(&functions[i], probe);
    for (size_t i = 0; functions && i < COUNT; i++)
        withdraw(&functions[i]);
    free(functions);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    way = argv[1];
    const char *name = argv[2];
    probe_state.must_reach_root = true;
    struct function function = {.generated = generated_map(1)};
    if (!strcmp(name, "reuse"))
        reuse(&function);
    if (way_is("unannounced"))
        generate_plainly(function.generated);
    else
        announce(&function, 64);

    if (!strcmp(name, "forwarded"))
        visit(&function, ask_libgcc);
    if (!strcmp(name, "quiet"))
        visit(&function, probe_quietly);
    if (!strcmp(name, "small-stack"))
        visit(&function, trace_on_small_stack);
    if (!strcmp(name, "storm"))
        storm(&function);
    if (!strcmp(name, "many"))
        many();
    return probe_verdict();
}
