/* No two live threads may hold one memo. */
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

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

static pthread_t start_on(void *stack, void *(*body)(void *), void *arg)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    must(pthread_create(&thread, &attributes, body, arg) == 0);
    return thread;
}

static char *stacks;

/* The first has the thread-local storage of a thread that has ended. */
static void start_rivals(void)
{
    for (int i = 0; i < RIVALS; i++) {
        start_on(stacks + i * STACK_BYTES, trace_and_stay, NULL);
        while (sem_wait(&has_traced))
            continue;
    }
}

static void start_stranger(void)
{
    start_on(stacks + STACK_BYTES, trace_and_stay, NULL);
    while (sem_wait(&has_traced))
        continue;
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

static void *note_memo(void *memo)
{
    trace_and_end(NULL);
    *(struct memo **)memo = usp_thread_memo.leased;
    return NULL;
}

/* The stepped thread finds the lease of one that has gone. Somebody must get it. */
static bool claiming(void)
{
    static struct memo *left;
    pthread_join(start_on(stacks, note_memo, &left), NULL);
    memset(stacks, 0, STACK_BYTES);
    INTERLEAVED(usp_memo_pool_resume());
    if (!rivals)
        start_rivals();
    bool are_apart = are_all_apart(), is_taken = left == usp_thread_memo.leased;
    for (int i = 0; i < RIVALS; i++)
        is_taken |= left == memos[i];
    return are_apart && is_taken;
}

static bool claiming_first(void)
{
    INTERLEAVED(usp_memo_pool_resume());
    return are_all_apart();
}

static struct memo *handlers_memo;

static void claim_in_handler(void)
{
    if (!sigismember(&interleaving.interrupted->uc_sigmask, SIGALRM))
        note_memo(&handlers_memo);
}

static void ask_for_large(void)
{
    usp_thread_memo.leased->overflowed = true;
    usp_memo_pool_review();
}

static long *undisturbed_bytes; /* shared; 0 during the run that finds it */

/* The pool's first claims, of a small memo and a large one. */
static bool mapping(void)
{
    interleave_in_thread(trace);
    long before = data_bytes();
    INTERLEAVED_IF(*undisturbed_bytes, (usp_memo_pool_resume(), ask_for_large()));
    trace_and_end(NULL);
    ask_for_large();
    if (!rivals)
        start_rivals();
    if (!*undisturbed_bytes)
        *undisturbed_bytes = data_bytes() - before;
    return are_all_apart() && data_bytes() - before <= *undisturbed_bytes;
}

static bool maps_no_more(void)
{
    undisturbed_bytes = (long *)map_bytes(PAGE, MAP_SHARED);
    pid_t child = fork_watched();
    if (!child)
        _exit(!mapping());
    must(!wait_for(child));
    interleaving.is_sparse = true;
    return interleave("the first claims, against other threads'", mapping, start_rivals) &&
           interleave("the first claims, against siglongjmp", mapping, interleave_jump);
}

static bool claiming_once(void)
{
    INTERLEAVED(usp_memo_pool_resume());
    return !handlers_memo || handlers_memo == usp_thread_memo.leased;
}

/* A handler that leaves a trace must not cost the thread its memo. */
static bool tracing(void)
{
    for (volatile int i = -4; i < 3; i++)
        INTERLEAVED_IF(i == 0, trace());
    return usp_thread_memo.active && !usp_thread_memo.user;
}

/* A jump has left the memo half written, with a frame missing. */
static FRAME bool distrusts_an_abandoned_memo(void)
{
    volatile uint64_t overwritten = 0;
    void *ips[FRAMES_MAX];
    int counts[8];
    for (volatile int i = 0; i < (int)COUNT(counts); i++) {
        struct memo *memo = usp_thread_memo.leased;
        if (i == COUNT(counts) - 1) {
            long at = memo->capacity - 2;
            memmove(memo->pcs + memo->head + 1, memo->pcs + memo->head,
                    (at - memo->head) * sizeof *memo->pcs);
            memmove(memo->slots + memo->head + 1, memo->slots + memo->head,
                    (at - memo->head) * sizeof *memo->slots);
            memo->head++;
            usp_thread_memo.user = &overwritten;
        }
        counts[i] = unspool_backtrace(ips, FRAMES_MAX);
    }
    return counts[0] == counts[COUNT(counts) - 1];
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

/* A live thread's mark lies under a protection key that bars the thread which asks for it. */
static int claim_beside_keyed_thread(void)
{
    long key = syscall(SYS_pkey_alloc, 0, 0);
    if (key < 0)
        return CANNOT_RUN;
    must(!syscall(SYS_pkey_mprotect, stacks, RIVALS * STACK_BYTES, PROT_READ | PROT_WRITE, key));
    start_stranger();
    uint64_t barred = key_rights() | 1U << 2 * key;
    set_key_rights(barred);
    bool is_right = are_all_apart() && key_rights() == barred;
    keys_open();
    return !is_right;
}

static void *nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    stacks = map_bytes(RIVALS * STACK_BYTES, MAP_PRIVATE);
    sem_init(&has_traced, 0, 0);
    if (argc > 1 && !strcmp(argv[1], "key"))
        return claim_beside_keyed_thread();
    if (argc > 1 && !strcmp(argv[1], "pid")) {
        enter_pid_namespace();
        for (int i = 0; i < 20; i++)
            pthread_join(start_thread(nothing, NULL), NULL);
        pthread_join(start_thread(trace_and_fork, NULL), NULL);
    }
    bool is_right = interleave("a claim, against other threads' claims", claiming, start_rivals);
    is_right &= interleave("a claim, against a stranger's", claiming, start_stranger);
    is_right &= interleave("a new lease, against another", claiming_first, start_stranger);
    is_right &= interleave("a claim, against siglongjmp", claiming, interleave_jump);
    is_right &= interleave("a use of the memo, against siglongjmp", tracing, interleave_jump);
    is_right &= interleave("a claim, against its handler's", claiming_once, claim_in_handler);
    is_right &= maps_no_more();
    must(distrusts_an_abandoned_memo());
    return !is_right;
}
