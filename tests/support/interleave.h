/* Deterministic races. A scene is single-stepped through its INTERLEAVED statement. At each
 * instruction the process forks; the child runs an intruder there, as a signal handler or another
 * thread could, and then finishes the scene at full speed. Every child must find the scene right.
 *
 *     static bool scene(void) { set_up(); INTERLEAVED(operation()); return all_is_well(); }
 *     check(interleave("a flush in an operation", scene, flush));
 *
 * Link with -z now, or the lazy binder is stepped too. The scene must have no other thread. */
#pragma once
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { INTERLEAVE_TRAP_FLAG = 0x100, INTERLEAVE_PLACES = 1 << 16, INTERLEAVE_SECONDS = 60 };

static struct {
    /* A loop's later rounds are much like its first ones, so an instruction gets the intruder only
     * this often. INTERLEAVE_VISITS in the environment overrides it. */
    unsigned visits_max;
    /* For a long statement: only on either side of atomic operations and system calls. */
    bool is_sparse, follows_event;
    /* If set, a child is stepped on after its intruder, and this one is tried in the same way. */
    void (*then)(void);
    bool was_intruded, was_left; /* for the scene to read */

    void (*intrude)(void);
    const ucontext_t *interrupted;
    sigjmp_buf out;
    unsigned visits[INTERLEAVE_PLACES];
    struct interleave_tally {
        long steps, tried, wrong, first_step, first_status;
        uint64_t first_pc;
    } * tally;
} interleaving = {.visits_max = 2};

void interleave_set_flags(long trap_flag) __asm__("interleave_set_flags");
__asm__(".pushsection .text\n"
        "interleave_set_flags: .cfi_startproc; push %rdi; .cfi_def_cfa_offset 16\n"
        "popf; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .popsection");

/* The condition lets earlier runs of the statement warm the very same call sites. */
#define INTERLEAVED_IF(condition, statement)                              \
    do {                                                                  \
        if (!sigsetjmp(interleaving.out, 1)) {                            \
            interleave_set_flags((condition) ? INTERLEAVE_TRAP_FLAG : 0); \
            statement;                                                    \
            interleave_set_flags(0);                                      \
        }                                                                 \
    } while (0)

#define INTERLEAVED(statement) INTERLEAVED_IF(true, statement)

/* An intruder: the statement is dropped where it stands, as another thread's is by fork. */
static inline void interleave_abandon(void)
{
    interleaving.was_left = true;
    siglongjmp(interleaving.out, 1);
}

/* An intruder: a timer's handler leaves by siglongjmp, unless its signal is blocked here. */
static inline void interleave_jump(void)
{
    if (!sigismember(&interleaving.interrupted->uc_sigmask, SIGALRM))
        interleave_abandon();
}

static inline void *interleave_thread_main(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

/* For an intruder that needs thread-local state of its own. */
static inline void interleave_in_thread(void (*body)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, interleave_thread_main, (void *)body) ||
        pthread_join(thread, NULL))
        abort();
}

/* A lock prefix, xchg or syscall, whose effect others can see at once. */
static inline bool interleave_is_event(const uint8_t *code)
{
    code += (code[0] & 0xf0) == 0x40;
    return code[0] == 0xf0 || (code[0] & 0xfe) == 0x86 || (code[0] == 0x0f && code[1] == 0x05);
}

static inline void interleave_on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
    struct interleave_tally *tally = interleaving.tally;
    tally->steps++;
    bool followed_event = interleaving.follows_event;
    interleaving.follows_event = interleave_is_event((const uint8_t *)regs[REG_RIP]);
    /* One failure is enough, and each one that hangs takes a minute. */
    if (tally->wrong || (interleaving.is_sparse && !followed_event && !interleaving.follows_event))
        return;
    if (interleaving.visits[regs[REG_RIP] % INTERLEAVE_PLACES]++ >= interleaving.visits_max)
        return;
    /* Not fork(), whose handlers would wait for a lock that the statement holds. */
    long child = syscall(SYS_fork);
    if (!child) {
        alarm(INTERLEAVE_SECONDS);
        if (!interleaving.then)
            regs[REG_EFL] &= ~INTERLEAVE_TRAP_FLAG;
        interleaving.was_intruded = true;
        interleaving.interrupted = (ucontext_t *)context;
        interleaving.intrude();
        interleaving.intrude = interleaving.then;
        interleaving.then = NULL;
        return;
    }
    int status = -1;
    if (child > 0)
        waitpid((pid_t)child, &status, 0);
    tally->tried++;
    if (status && !tally->wrong++) {
        tally->first_step = tally->steps;
        tally->first_status = status;
        tally->first_pc = regs[REG_RIP];
    }
}

/* Prints one line, and returns whether the scene was right alone and after every intrusion.
 * With INTERLEAVE_ONLY in the environment, only the scenes whose names contain it are run. */
static inline bool interleave(const char *name, bool (*scene)(void), void (*intrude)(void))
{
    const char *only = getenv("INTERLEAVE_ONLY");
    if (only && !strstr(name, only))
        return true;
    struct interleave_tally *tally = (struct interleave_tally *)mmap(
        NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(stdout);
    pid_t child = tally == MAP_FAILED ? -1 : fork();
    if (child < 0)
        abort();
    if (!child) {
        const char *visits = getenv("INTERLEAVE_VISITS");
        if (visits)
            interleaving.visits_max = strtoul(visits, NULL, 10);
        interleaving.tally = tally;
        interleaving.intrude = intrude;
        struct sigaction action = {.sa_sigaction = interleave_on_trap, .sa_flags = SA_SIGINFO};
        sigaction(SIGTRAP, &action, NULL);
        _exit(!scene());
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("%s: %ld wrong of %ld interleavings, in %ld instructions", name, tally->wrong,
           tally->tried, tally->steps);
    if (tally->wrong)
        printf("; first at step %ld (%#lx), with status %#lx", tally->first_step, tally->first_pc,
               tally->first_status);
    printf("%s\n", status ? "; wrong with no intruder" : "");
    bool is_right = !status && !tally->wrong && tally->tried > 5;
    munmap(tally, sizeof *tally);
    return is_right;
}
