/* No two live threads may hold one memo. */
#include <sched.h>
#include <semaphore.h>

#include "local/memo_pool.h"
#include "races.h"

enum { STACK_BYTES = 1 << 20, RIVALS = 3 };

static struct memo *_Atomic memos[RIVALS];
static _Atomic int rivals;
static sem_t has_traced;

static FRAME void trace(void)
{
    void *ips[FRAMES_MAX];
    volatile int count = unspool_backtrace(ips, FRAMES_MAX);
    (void)count;
}

static void *trace_and_end(void *unused)
{
    for (int i = 0; i < 3; i++)
        trace();
    return unused;
}

static void *trace_and_stay(void *unused)
{
    trace_and_end(NULL);
    memos[rivals++] = usp_thread_memo.leased;
    sem_post(&has_traced);
    for (;;)
        pause();
    return unused;
}

static pthread_t start_on(void *stack, void *(*body)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    must(pthread_create(&thread, &attributes, body, NULL) == 0);
    return thread;
}

static char *stacks;

/* The first has the thread-local storage of a thread that has ended. */
static void start_rivals(void)
{
    for (int i = 0; i < RIVALS; i++) {
        start_on(stacks + i * STACK_BYTES, trace_and_stay);
        while (sem_wait(&has_traced))
            continue;
    }
}

static bool are_all_apart(void)
{
    trace_and_end(NULL);
    bool are_apart = usp_thread_memo.leased;
    for (int i = 0; i < rivals; i++) {
        are_apart &= memos[i] && memos[i] != usp_thread_memo.leased;
        for (int j = 0; j < i; j++)
            are_apart &= memos[i] != memos[j];
    }
    return are_apart;
}

/* The stepped thread finds the lease of one that has gone. */
static bool claiming(void)
{
    pthread_join(start_on(stacks, trace_and_end), NULL);
    memset(stacks, 0, STACK_BYTES);
    INTERLEAVED(usp_memo_pool_resume());
    if (!rivals)
        start_rivals();
    return are_all_apart();
}

/* A handler that leaves a trace must not cost the thread its memo. */
static bool tracing(void)
{
    for (volatile int i = -4; i < 3; i++)
        INTERLEAVED_IF(i == 0, trace());
    return usp_thread_memo.active && !usp_thread_memo.user;
}

static void enter_pid_namespace(void)
{
    if (unshare(CLONE_NEWPID) && unshare(CLONE_NEWUSER | CLONE_NEWPID)) {
        perror("pid namespaces");
        _exit(CANNOT_RUN);
    }
    pid_t child = fork_watched();
    if (child)
        _exit(wait_for(child) != NULL);
}

/* The thread lives on in a process that has its first process's id, 1, but not its own. */
static void *trace_and_fork(void *unused)
{
    trace_and_end(NULL);
    pid_t child = fork_watched();
    if (child)
        _exit(wait_for(child) != NULL);
    enter_pid_namespace();
    start_rivals();
    _exit(!are_all_apart());
    return unused;
}

static void *nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    stacks = map_bytes(RIVALS * STACK_BYTES, MAP_PRIVATE);
    sem_init(&has_traced, 0, 0);
    if (argc > 1 && !strcmp(argv[1], "pid")) {
        enter_pid_namespace();
        for (int i = 0; i < 20; i++)
            pthread_join(start_thread(nothing, NULL), NULL);
        pthread_join(start_thread(trace_and_fork, NULL), NULL);
    }
    bool is_right = interleave("a claim, against other threads' claims", claiming, start_rivals);
    is_right &= interleave("a claim, against siglongjmp", claiming, interleave_jump);
    is_right &= interleave("a use of the memo, against siglongjmp", tracing, interleave_jump);
    return !is_right;
}
