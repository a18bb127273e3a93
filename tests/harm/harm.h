/* What the fixtures of this folder share. Those that use a library expect ./plugin.so. */
#pragma once
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/entry.h"
#include "support/host.h"
#include "support/shadow.h"

enum { PAGE = LARGEST_PAGE, FRAMES_MAX = 128, WATCHDOG_SECONDS = 120, CANNOT_RUN = 77 };

/* For what a fixture needs in order to run at all. */
#define must(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

static inline __attribute__((noreturn)) void give_up(const char *condition, int line)
{
    fprintf(stderr, "line %d: %s failed: %m\n", line, condition);
    _exit(2);
}

/* Has this frame's CFI go by the frame pointer. On aarch64, gcc's does only if the size varies. */
#define RELY_ON_FRAME_POINTER() \
    ON_HOST((void)0, ({ __asm__ volatile("" : : "r"(__builtin_alloca(1)) : "memory"); }))

/* `sharing` is MAP_PRIVATE, or MAP_SHARED for a child's results. */
static inline char *map_bytes(size_t size, int sharing)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    must(bytes != MAP_FAILED);
    return (char *)bytes;
}

/* As fork. A child that hangs is killed. */
static inline pid_t fork_watched(void)
{
    fflush(stdout);
    pid_t child = fork();
    must(child >= 0);
    if (!child)
        alarm(WATCHDOG_SECONDS);
    return child;
}

/* Null if the child succeeded, and otherwise what became of it. */
static inline const char *wait_for(pid_t child)
{
    static bool has_any_failed; /* a skip must not hide an earlier child's failure */
    int status;
    must(waitpid(child, &status, 0) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_RUN)
        exit(has_any_failed ? 1 : CANNOT_RUN);
    if (status)
        has_any_failed = true;
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status));
    return WEXITSTATUS(status) ? "it failed" : NULL;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | flags;
    must(sigaction(number, &action, NULL) == 0);
}

static inline void use_signal_stack(void *bytes, size_t size)
{
    stack_t stack = {bytes, 0, size};
    must(sigaltstack(&stack, NULL) == 0);
}

/* Runs `body` to its end on that stack. */
static inline void run_on(void *stack, size_t size, void (*body)(void))
{
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack.ss_sp = stack;
    there.uc_stack.ss_size = size;
    there.uc_link = &here;
    makecontext(&there, body, 0);
    must(swapcontext(&here, &there) == 0);
}

static inline pthread_t start_thread(void *(*body)(void *), void *arg)
{
    pthread_t thread;
    must(pthread_create(&thread, NULL, body, arg) == 0);
    return thread;
}

/* plugin.S: calls next(shadow, its own return address). */
typedef void landing_fn(struct shadow *shadow, uintptr_t return_address);
typedef void through_fn(struct shadow *shadow, landing_fn *next);

static inline through_fn *load_plugin(const char *path, void **library)
{
    *library = dlopen(path, RTLD_NOW);
    must(*library);
    through_fn *through = (through_fn *)dlsym(*library, "through");
    must(through);
    return through;
}

/* Whether that entry point gives the shadow's frames. */
static FRAME __attribute__((unused)) bool traces_right(int entry, struct shadow *shadow)
{
    SHADOW_ENTER(shadow);
    void *ips[FRAMES_MAX];
    int count = entry_trace(entry, ips, FRAMES_MAX);
    return shadow_matches(shadow, ips, count);
}
