/* The library that `unspool record` preloads. Without a channel it only passes calls on. */
#pragma once
#include "channel.h"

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
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
/* clang-format on */
#define CALL_INDEX(name) CALL_##name,
enum hidden_call { HIDDEN_CALLS(CALL_INDEX) CALL_COUNT };
void *hidden_call(enum hidden_call call);
#define NEXT(name) ((__typeof__(&(name)))hidden_call(CALL_##name))

struct thread {
    pid_t pid, tid; /* a child of vfork shares this structure, and must leave it alone */
    int timer;
    bool timed;   /* the thread has a timer */
    bool ticking; /* the timer has fired at least once */
    bool masked;  /* the program believes that SIGPROF is blocked */
    /* In nanoseconds of CPU time: */
    int64_t armed, charged;
    _Atomic int64_t *balance; /* null for a main thread */
};

extern __thread struct thread self __attribute__((tls_model("initial-exec")));
extern struct channel *channel;

/* start.c: only the first call counts. */
void sampler_start(void);

/* threads.c */
void threads_start(void);
bool thread_is_sampled(void);
void thread_stop(void);
/* How many periods a signal of the thread's timer stands for. */
uint32_t thread_periods(const siginfo_t *info);

/* signals.c */
void signals_start(void);
void signals_unmask(void);

/* send.c: safe in a signal handler. */
void send_sample(const void *ucontext, uint32_t count);
void send_name(enum packet_kind kind, const char *name);

/* segments.c: safe in a signal handler, but for segments_start. */
extern char program_path[];
void segments_start(void);
/* Writes the segment around `address` in at most `room` bytes; false if no file has the code. */
bool segment_at(uint64_t address, struct segment *segment, size_t room);
/* Stores `path`, made absolute. Returns the bytes used, a multiple of 8, or 0 if it is too long. */
size_t store_path(char *to, size_t room, const char *path, bool absolute);

/* exec.c */
void exec_start(const char *setting);
