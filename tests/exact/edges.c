/* Where a stack begins, and where it has no CFI to go by. Usage: edges CASE */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/probe.h"

static struct shadow shadow;

static void expect(bool holds, const char *what)
{
    if (!holds)
        probe_fault("unspool_trace", 0, "expected", what);
}

static FRAME void inner(void (*target)(void))
{
    SHADOW_ENTER(&shadow);
    target();
}

static FRAME void outer(void (*target)(void))
{
    SHADOW_ENTER(&shadow);
    inner(target);
}

static FRAME void probe_here(void)
{
    SHADOW_ENTER(&shadow);
    probe(&shadow);
}

static FRAME void on_bad_call(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t caller = *(uintptr_t *)regs[REG_RSP];
    shadow_push(&shadow, caller, "the bad address");
    shadow_push(&shadow, regs[REG_RIP], "the signal frame");
    SHADOW_ENTER(&shadow);
    probe(&shadow);

    void *ips[3];
    uint8_t flags[3];
    expect(unspool_trace(context, 0, ips, flags, 3, NULL) == 3 && (uintptr_t)ips[1] == caller &&
               flags[0] == UNSPOOL_FRAME_EXACT && flags[1] == UNSPOOL_FRAME_GUESSED && !flags[2],
           "the caller, flagged as a guess");
    exit(probe_verdict());
}

static void call_badly(const void *target)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_bad_call, .sa_flags = SA_SIGINFO},
              NULL);
    __asm__("" : "+r"(target)); /* the compiler must not know that the call is bad */
    outer((void (*)(void))target);
}

void wide_restorer(void), narrow_restorer(void), adjoining_restorer(void);
__asm__(".pushsection .text\n"
        "nop\n"
        "wide_restorer: mov $15, %rax; syscall\n"
        "narrow_restorer: mov $15, %eax; syscall\n"
        /* One byte back, where a return address is looked up, lies another function's CFI. */
        ".cfi_startproc; ret; .cfi_endproc\n"
        "adjoining_restorer: mov $15, %rax; syscall\n"
        ".popsection");

static FRAME void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct shadow copy = shadow;
    uintptr_t interrupted = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    shadow_push(&copy, interrupted, "the restorer");
    SHADOW_ENTER(&copy);
    probe(&copy);

    void *ips[3];
    uint8_t flags[3];
    expect(unspool_trace(NULL, 0, ips, flags, 3, NULL) == 3 && (uintptr_t)ips[2] == interrupted &&
               flags[2] == (UNSPOOL_FRAME_EXACT | UNSPOOL_FRAME_GUESSED),
           "the interrupted frame, exact and guessed");
}

static FRAME void trap(void)
{
    SHADOW_ENTER(&shadow);
    __asm__ volatile("int3" ::: "memory");
}

static void trap_with(void (*restorer)(void))
{
    enum { HAS_RESTORER = 0x04000000 };
    const uintptr_t action[] = {(uintptr_t)on_signal, SA_SIGINFO | HAS_RESTORER,
                                (uintptr_t)restorer, 0};
    syscall(SYS_rt_sigaction, SIGTRAP, action, NULL, sizeof action[3]);
    outer(trap);
}

static FRAME void *thread_main(void *unused)
{
    SHADOW_ENTER(&shadow);
    outer(probe_here);
    /* This function, libc's that called it, and clone. */
    void *ips[8];
    expect(unspool_backtrace(ips, 8) == 3, "three frames at the base of a thread");
    return unused;
}

static void run_thread(void)
{
    pthread_t thread;
    if (!pthread_create(&thread, NULL, thread_main, NULL))
        pthread_join(thread, NULL);
}

#ifdef __GLIBC__
static FRAME void coroutine_main(void)
{
    SHADOW_ENTER(&shadow);
    outer(probe_here);
}

/* The stack is full of real return addresses, and rbp leads back to the creator's frames. */
static FRAME void run_coroutine(void)
{
    static void *stack[1 << 14];
    static ucontext_t creator, coroutine;
    for (size_t i = 0; i < sizeof stack / sizeof *stack; i++)
        stack[i] = __builtin_return_address(0);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack / 2};
    coroutine.uc_link = &creator;
    coroutine.uc_mcontext.gregs[REG_RBP] = (greg_t)__builtin_frame_address(0);
    makecontext(&coroutine, coroutine_main, 0);
    probe_state.must_end = true;
    swapcontext(&creator, &coroutine);
}
#endif

/* A library's constructor runs on top of the loader's entry point, which has no CFI. */
static bool constructor_reached_root;

static void before_main(void)
{
    void *ips[PROBE_FRAMES];
    enum unspool_end end;
    unspool_trace(NULL, 0, ips, NULL, PROBE_FRAMES, &end);
    constructor_reached_root = end == UNSPOOL_END_ROOT;
}

#ifdef __GLIBC__
#define EARLY_SECTION ".preinit_array"
#else
#define EARLY_SECTION ".init_array"
#endif
__attribute__((section(EARLY_SECTION), used)) static void (*const early)(void) = before_main;

/* The stack of a crash handler: libc's frames that never return lie between. */
static FRAME void on_exit_or_abort(void)
{
    SHADOW_ALLOW_GAP(&shadow);
    probe_here();
    int status = probe_verdict();
    fflush(stdout);
    _exit(status);
}

static void on_abort(int number)
{
    (void)number;
    on_exit_or_abort();
}

static FRAME void call_exit(void)
{
    SHADOW_ENTER(&shadow);
    atexit(on_exit_or_abort);
    exit(2);
}

static FRAME void call_abort(void)
{
    SHADOW_ENTER(&shadow);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    abort();
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    probe_state.must_reach_root = true;
    if (!strcmp(name, "null"))
        call_badly(NULL);
    if (!strcmp(name, "unmapped"))
        call_badly((void *)0x4560);
    if (!strcmp(name, "heap")) {
        char *text = strdup("some text");
        call_badly(text);
        free(text);
    }
    static char epilogue[] = "\x5b\x5d\xc3"; /* pop %rbx; pop %rbp; ret */
    if (!strcmp(name, "epilogue"))
        call_badly(epilogue);
    if (!strcmp(name, "data"))
        call_badly(&probe_state);
    if (!strcmp(name, "restorers")) {
        trap_with(wide_restorer);
        trap_with(narrow_restorer);
    }
    if (!strcmp(name, "adjoining-restorer"))
        trap_with(adjoining_restorer);
    if (!strcmp(name, "thread"))
        run_thread();
#ifdef __GLIBC__
    if (!strcmp(name, "coroutine"))
        run_coroutine();
#endif
    if (!strcmp(name, "constructor")) {
        expect(constructor_reached_root, "the root, from a constructor");
        outer(probe_here);
    }
    if (!strcmp(name, "exit"))
        outer(call_exit);
    if (!strcmp(name, "abort"))
        outer(call_abort);
    return probe_verdict();
}
