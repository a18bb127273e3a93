/* The library that `unspool record` preloads. Without a channel it only passes calls on. */
#pragma once
#include "channel.h"
#include "common/compiler.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#define INTERPOSED __attribute__((visibility("default")))

/* The definitions that ours hide. They are looked up at the start, because some are called after
 * vfork or in signal handlers, where dlsym is not safe. */
/* clang-format off */
#define HIDDEN_CALLS(X)                                                                    \
    X(pthread_create) X(thrd_create) X(sigaction) X(signal) X(sigset) X(pthread_sigmask)   \
    X(sigaltstack)                                                                         \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
/* clang-format on */
#define CALL_INDEX(name) CALL_##name,
enum hidden_call { HIDDEN_CALLS(CALL_INDEX) CALL_COUNT };
void *hidden_call(enum hidden_call call);
#define NEXT(name) ((__typeof__(&(name)))hidden_call(CALL_##name))

#define ALL_SIGNALS UINT64_MAX
#define STACK_AUTODISARM (1U << 31) /* SS_AUTODISARM, which glibc does not define */

/* What the program asked for a signal. */
struct action {
    sighandler_t handler;
    uint64_t mask;
    int flags;
};

struct thread {
    pid_t pid, tid; /* a child of vfork shares this structure, and must leave it alone */
    int timer;
    bool timed;       /* the thread has a timer */
    bool ticking;     /* the timer has fired at least once */
    bool masked;      /* the program believes that SIGPROF is blocked */
    bool awaits_libc; /* its timer is not armed yet */
    /* In nanoseconds of CPU time: */
    int64_t armed, charged;
    int64_t overhead;         /* of samples, and not yet taken out of the timer's count */
    _Atomic int64_t *balance; /* null for a main thread */
    uint32_t account;

    stack_t own_stack, program_stack;
    struct action delivery; /* of the signal that is on its way to the program's handler */
};

extern __thread struct thread self __attribute__((tls_model("initial-exec")));
extern struct channel *channel;
extern uint32_t pid_namespace; /* its inode, or 0 */

/* start.c: only the first call counts. */
void sampler_start(void);

/* threads.c */
void threads_start(void);
bool thread_is_sampled(void);
void thread_stop(void);
/* Go calls sigaction through the C library only if it keeps that library's threads intact. */
void thread_uses_libc(void);
int64_t thread_cpu_time(void);
/* How many periods a signal of the thread's timer stands for. */
uint32_t thread_periods(const siginfo_t *info);

/* budget.c */
void budget_start(const void *routine);
/* Sends a sample for that many periods, now or as part of a later one. */
void budget_sample(const void *ucontext, uint32_t periods);

/* signals.c */
void signals_unmask(void);
void report_conflict(void);
bool sigprof_is_ours(const siginfo_t *info);
/* Makes the program's own SIGPROF pending again, if the program believes it blocked. */
bool sigprof_is_put_off(const siginfo_t *info, ucontext_t *context);
void take_sample(int number, siginfo_t *info, void *context);

/* actions.c */
void actions_start(void);
/* Sets the kernel's mask of signals, and returns the former one. */
uint64_t swap_mask(uint64_t mask);

/* altstack.c */
bool altstack_start(void);
void altstack_stop(void);
/* Whether the kernel would say that code with this stack pointer is on the program's one. */
bool altstack_is_in_use(uint64_t sp);

static inline uint64_t stack_end(const stack_t *stack)
{
    return (uint64_t)stack->ss_sp + stack->ss_size;
}

static inline bool stack_holds(const stack_t *stack, uint64_t sp)
{
    return sp > (uint64_t)stack->ss_sp && sp <= stack_end(stack);
}

/* send.c: safe in a signal handler. */
void send_sample(const void *ucontext, uint32_t count);
void send_name(enum packet_kind kind, const char *name);

/* segments.c: safe in a signal handler, but for segments_start. */
extern char program_path[], program_name[sizeof((struct packet *)0)->program];
extern bool is_go_program;
uint32_t pid_namespace_inode(void);
void segments_start(void);
/* Writes the segment around `address` in at most `room` bytes; false if no file has the code. */
bool segment_at(uint64_t address, struct segment *segment, size_t room);
bool is_in_go_module(uint64_t address);
/* Stores `path`, made absolute. Returns the bytes used, a multiple of 8, or 0 if it is too long. */
size_t store_path(char *to, size_t room, const char *path, bool absolute);

/* exec.c */
void exec_start(const char *setting);
