/* Programs that watch their stacks. Each must pass alone, where the kernel is the judge, and under
 * the sampler. Each spends at least 50 ms in `work`. */
#include "spin.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROOM = 65536, FILL = 0x5a, AUTODISARM = (int)(1U << 31) };

static _Alignas(64) char room[ROOM];
static const stack_t roomy = {.ss_sp = room, .ss_size = ROOM};
static volatile int calls;
static volatile uintptr_t handler_sp;
static sigjmp_buf out;

FRAME static void work(void)
{
    spin(50);
}

static size_t untouched(const char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && bytes[count] == FILL)
        count++;
    return count;
}

static bool is_in_room(uintptr_t address)
{
    return address - (uintptr_t)room < ROOM;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGHUP);
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void expect_stack(const stack_t *expected, int flags)
{
    stack_t seen;
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == flags);
    REQUIRE(seen.ss_sp == expected->ss_sp && seen.ss_size == expected->ss_size);
}

static void note_place(int number, siginfo_t *info, void *context)
{
    (void)context;
    REQUIRE(info->si_signo == number);
    handler_sp = (uintptr_t)__builtin_frame_address(0);
    calls++;
}

void call_on_stack(void (*function)(void), char *top);
__asm__(".pushsection .text; .type call_on_stack, @function\n"
        "call_on_stack: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register rbp; mov %rsi, %rsp; call *%rdi\n"
        "leave; .cfi_def_cfa rsp, 8; ret; .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack; .popsection");

/* The fiber has 512 bytes, and the program's data lies below them. */
static void fiber(void)
{
    static _Alignas(16) char heap[ROOM];
    memset(heap, FILL, ROOM);
    call_on_stack(work, heap + ROOM);
    REQUIRE(untouched(heap, ROOM) >= ROOM - 512);
}

static void fiber_with_signal_stack(void)
{
    memset(room, FILL, ROOM);
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    fiber();
    REQUIRE(untouched(room, ROOM) == ROOM);
    expect_stack(&roomy, 0);
}

static void fiber_after_disabling(void)
{
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    expect_stack(&(stack_t){0}, SS_DISABLE);
    fiber();
}

static void *run_body(void *body)
{
    expect_stack(&(stack_t){0}, SS_DISABLE);
    if (body)
        ((void (*)(void))body)();
    return NULL;
}

static void in_thread(void (*body)(void))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_body, (void *)body) == 0);
    pthread_join(thread, NULL);
}

static void fiber_in_thread(void)
{
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    in_thread(fiber);
}

static void fiber_in_child(void)
{
    int status;
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    if (fork() == 0) {
        expect_stack(&roomy, 0);
        fiber();
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void inspect(int number, siginfo_t *info, void *context)
{
    ucontext_t *interrupted = context;
    struct sigaction action;
    sigset_t mask;
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    REQUIRE(is_in_room(sp) && is_in_room((uintptr_t)info) && info->si_code == SI_TKILL);
    REQUIRE(interrupted->uc_stack.ss_sp == room && interrupted->uc_stack.ss_size == ROOM);
    expect_stack(&roomy, SS_ONSTACK);
    REQUIRE(sigaltstack(&roomy, NULL) == -1 && errno == EPERM);
    REQUIRE(sigaction(number, NULL, &action) == 0);
    REQUIRE(__builtin_return_address(0) == (void *)action.sa_restorer);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    REQUIRE(sigismember(&mask, number) && sigismember(&mask, SIGHUP) &&
            sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGINT));

    memset(room, FILL, sp - (uintptr_t)room - 1024);
    work();
    REQUIRE(untouched(room, ROOM) >= sp - (uintptr_t)room - 1024);
    raise(SIGUSR2);
    REQUIRE(is_in_room(handler_sp) && handler_sp < sp);
    sigaddset(&interrupted->uc_sigmask, SIGQUIT);
    interrupted->uc_mcontext.fpregs->_xmm[7].element[0]++;
}

static void handler_on_signal_stack(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    handle(SIGUSR1, inspect, SA_ONSTACK);
    handle(SIGUSR2, note_place, SA_ONSTACK);

    long number = SYS_tkill, value = 41;
    __asm__ volatile("movq %1, %%xmm7; syscall; movq %%xmm7, %1"
                     : "+a"(number), "+b"(value)
                     : "D"((long)getpid()), "S"((long)SIGUSR1)
                     : "rcx", "r11", "xmm7", "memory");
    sigprocmask(SIG_BLOCK, NULL, &mask);
    REQUIRE(value == 42 && sigismember(&mask, SIGQUIT) && !sigismember(&mask, SIGHUP));
    fiber_with_signal_stack();
}

/* Without SA_ONSTACK, or without a signal stack, it is the thread's own. */
static void handler_on_thread_stack(void)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    static const int numbers[] = {SIGUSR1, SIGPROF};
    for (int i = 0; i < 2; i++) {
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        handle(numbers[i], note_place, SA_ONSTACK);
        raise(numbers[i]);
        REQUIRE(sp - handler_sp < 32768);
        sigaltstack(&roomy, NULL);
        raise(numbers[i]);
        REQUIRE(is_in_room(handler_sp));
        handle(numbers[i], note_place, 0);
        raise(numbers[i]);
        REQUIRE(sp - handler_sp < 32768);
    }
    REQUIRE(calls == 6);
    work();
}

static void leave(int number, siginfo_t *info, void *context)
{
    note_place(number, info, context);
    siglongjmp(out, 1);
}

FRAME static int recurse(int depth)
{
    volatile char frame[1024];
    frame[0] = 0;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void overflow(void)
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    handle(SIGSEGV, leave, SA_ONSTACK);
    REQUIRE(sigaltstack(&roomy, NULL) == 0);
    sigsetjmp(out, 1);
    if (calls < 3)
        recurse(0);
    REQUIRE(calls == 3 && is_in_room(handler_sp));
    fiber_with_signal_stack();
}

static void expect_disarmed(int number, siginfo_t *info, void *context)
{
    note_place(number, info, context);
    expect_stack(&(stack_t){0}, SS_DISABLE);
}

static void disarmed(void)
{
    if (sigaltstack(&(stack_t){room, AUTODISARM, ROOM}, NULL) == 0) {
        handle(SIGUSR1, expect_disarmed, SA_ONSTACK);
        raise(SIGUSR1);
        REQUIRE(is_in_room(handler_sp));
        expect_stack(&roomy, AUTODISARM);
    }
    fiber();
}

static void questions(void)
{
    struct sigaction seen;
    stack_t former;
    REQUIRE(sigaltstack(&roomy, &former) == 0 && former.ss_flags == SS_DISABLE);
    REQUIRE(sigaltstack(&(stack_t){room, 0, 100}, NULL) == -1 && errno == ENOMEM);
    REQUIRE(sigaltstack(&(stack_t){room, 0x100, ROOM}, NULL) == -1 && errno == EINVAL);
    expect_stack(&roomy, 0);
    handle(SIGUSR1, note_place, SA_ONSTACK | SA_NODEFER);
    REQUIRE(sigaction(SIGUSR1, NULL, &seen) == 0 && seen.sa_sigaction == note_place);
    REQUIRE(sigismember(&seen.sa_mask, SIGHUP) && !sigismember(&seen.sa_mask, SIGINT));
    REQUIRE(seen.sa_flags & SA_NODEFER && !(seen.sa_flags & SA_RESTART));

    /* A program that finds the handler around libc, and passes a signal on to it. */
    void (*raw[4])(int, siginfo_t *, void *);
    syscall(SYS_rt_sigaction, SIGUSR1, NULL, raw, 8);
    raw[0](SIGUSR1, &(siginfo_t){.si_signo = SIGUSR1}, NULL);
    REQUIRE(calls == 1);
    REQUIRE((void *)signal(SIGUSR1, SIG_DFL) == (void *)note_place);
    fiber();
}

/* The kernel's frame cannot be kept off a stack that is set around libc, but the sample can. */
static void raw_stack(void)
{
    REQUIRE(syscall(SYS_sigaltstack, &roomy, NULL) == 0);
    expect_stack(&roomy, 0);
    handle(SIGUSR1, note_place, SA_ONSTACK);
    raise(SIGUSR1);
    size_t below_frame = handler_sp - (uintptr_t)room - 512;
    memset(room, FILL, ROOM);
    fiber();
    REQUIRE(untouched(room, ROOM) >= below_frame);
}

/* As Go does it. With -DAS_GO, the program has Go's note. */
#ifdef AS_GO
__asm__(".pushsection .note.go.buildid, \"a\", @note; .balign 4; .long 4, 4, 4\n"
        ".ascii \"Go\\0\\0none\"; .popsection");
#endif
static void adopted(void)
{
    stack_t stack;
    struct sigaction action = {.sa_sigaction = note_place, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    syscall(SYS_sigaltstack, NULL, &stack);
    if (stack.ss_flags & SS_DISABLE)
        syscall(SYS_sigaltstack, (stack = roomy, &stack), NULL);
    raise(SIGUSR1);
    REQUIRE(handler_sp - (uintptr_t)stack.ss_sp < stack.ss_size);

    sigaltstack(&roomy, NULL);
    raise(SIGUSR1);
#ifdef AS_GO
    syscall(SYS_sigaltstack, NULL, &stack);
    REQUIRE(handler_sp - (uintptr_t)stack.ss_sp < stack.ss_size);
#else
    REQUIRE(is_in_room(handler_sp));
#endif
    work();
}

static long mapped_pages(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line, NULL, 10);
}

static void threads_leave_nothing(void)
{
    in_thread(NULL);
    long before = mapped_pages();
    for (int i = 0; i < 100; i++)
        in_thread(NULL);
    REQUIRE(mapped_pages() - before < 100);
    work();
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(fiber),
                 CASE(fiber_with_signal_stack),
                 CASE(fiber_after_disabling),
                 CASE(fiber_in_thread),
                 CASE(fiber_in_child),
                 CASE(handler_on_signal_stack),
                 CASE(handler_on_thread_stack),
                 CASE(overflow),
                 CASE(disarmed),
                 CASE(questions),
                 CASE(raw_stack),
                 CASE(adopted),
                 CASE(threads_leave_nothing)};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc < 2)
            puts(cases[i].name);
        else if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    }
    return 0;
}
