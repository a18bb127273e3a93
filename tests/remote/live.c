/* The threads and snapshots of a live process: a child that shares its shadow stacks with us. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "remote/self.h"
#include "support/unit.h"

/* From PAUSES on, a thread must be stopped to be unwound; from POLLS on, it could tell. */
enum role { RESTS, SPINS, SPINS_DEEP, PAUSES, READS, WAITS, POLLS, RECEIVES, WRITES, ROLES };
enum { DEEP_BYTES = 200000, CANNOT_RUN = 77 };

static struct actor {
    struct shadow shadow;
    atomic_int tid, returns;
} * actors;

static pid_t child;
static unspool_space *space;
static uint8_t buffer[1 << 16];

/* A stack of one frame, which needs no register. */
_Noreturn void rest(void);
__asm__(".pushsection .text; .globl rest; .type rest, @function\n"
        "rest: .cfi_startproc\n"
#ifdef __x86_64__
        ".cfi_undefined rip; mov $34, %eax; syscall; jmp rest\n"
#else
        ".cfi_undefined x30; mov x0, #0; mov x1, #0; mov x2, #0; mov x3, #0; mov x8, #73; svc #0; "
        "b rest\n"
#endif
        ".cfi_endproc; .size rest, . - rest; .popsection");

/* From a frame that is based on fp, which /proc does not show. */
static FRAME void repeat(struct actor *actor, size_t size, long call, long a, void *b, long c,
                         long d)
{
    SHADOW_ENTER(&actor->shadow);
    void *room = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(room) : "memory");
    for (actor->tid = (int)syscall(SYS_gettid); actor->tid; actor->returns++)
        bare_syscall(call, a, (long)b, c, d);
}

static FRAME void *play(void *arg)
{
    static char bytes[1 << 21];
    struct actor *actor = arg;
    SHADOW_ENTER(&actor->shadow);
    enum role role = actor - actors;
    int pair[2] = {0};
    prctl(PR_SET_NAME, "a\\n\nb");
    if (role == WRITES ? pipe(pair) : socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        _exit(1);
    if (role == RECEIVES)
        setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1000, 0},
                   sizeof(struct timeval));
    if (role == READS || role == RECEIVES)
        repeat(actor, 16, SYS_readv, pair[0], &(struct iovec){bytes, 1}, 1, 0);
    if (role == WAITS || role == POLLS)
        repeat(actor, 16, ON_HOST(SYS_epoll_wait, SYS_epoll_pwait), epoll_create1(0), bytes, 1,
               role == POLLS ? 1000000 : -1);
    if (role == WRITES)
        repeat(actor, 16, SYS_write, pair[1], bytes, sizeof bytes, 0);
    if (role != RESTS)
        repeat(actor, role == SPINS_DEEP ? DEEP_BYTES : 16,
               role == PAUSES ? ON_HOST(SYS_pause, SYS_ppoll) : SYS_sched_yield, 0, NULL, 0, 0);
    actor->tid = (int)syscall(SYS_gettid);
    rest();
}

static struct unspool_thread listed(enum role role)
{
    struct unspool_thread threads[ROLES + 1];
    assert_int_equal(unspool_space_threads(space, threads, ROLES + 1, sizeof *threads), ROLES + 1);
    for (int i = 0; i <= ROLES; i++)
        if (threads[i].tid == actors[role].tid)
            return threads[i];
    require(false, "thread %d is not listed", actors[role].tid);
}

static bool is_spinner(enum role role)
{
    return role == SPINS || role == SPINS_DEEP;
}

static void await_sleep(enum role role)
{
    struct unspool_state snapshot = {.size = sizeof snapshot};
    while (!is_spinner(role) && (listed(role).state != 'S' ||
                                 unspool_space_capture(space, actors[role].tid, UNSPOOL_NO_STOP,
                                                       NULL, 0, &snapshot) == -EAGAIN))
        usleep(1000);
}

static bool may_trace(void)
{
    pid_t probe = fork();
    if (!probe)
        _exit(pause());
    bool is_allowed = ptrace(PTRACE_SEIZE, probe, NULL, NULL) == 0;
    kill(probe, SIGKILL);
    waitpid(probe, NULL, 0);
    return is_allowed;
}

static void start(void)
{
    if (!may_trace()) {
        print_message("tracing is not allowed here\n");
        skip();
    }
    actors = mmap(NULL, ROLES * sizeof *actors, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                  -1, 0);
    child = fork();
    if (!child) {
        pthread_t thread;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (int role = 0; role < ROLES; role++)
            pthread_create(&thread, NULL, play, &actors[role]);
        rest();
    }
    for (int role = 0; role < ROLES; role++)
        while (!actors[role].tid)
            usleep(1000);
    assert_int_equal(unspool_space_open_pid(child, &space), 0);
    for (int role = 0; role < ROLES; role++)
        await_sleep(role);
}

static int stop(void **state)
{
    (void)state;
    if (child > 0 && !kill(child, SIGKILL))
        waitpid(child, NULL, 0);
    unspool_space_free(space);
    space = NULL;
    child = 0;
    return 0;
}

static struct trace trace_live(enum role role, unsigned options)
{
    struct trace trace;
    trace.count = unspool_space_trace(space, actors[role].tid, options, trace.ips, trace.flags,
                                      FRAMES, &trace.end);
    return trace;
}

static void assert_right(enum role role, struct trace trace)
{
    void *ips[FRAMES];
    memcpy(ips, trace.ips, sizeof ips);
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_true(shadow_matches(&actors[role].shadow, ips, trace.count));
}

TEST(threads_are_listed)
{
    start();
    for (int role = 0; role < ROLES; role++) {
        assert_string_equal(listed(role).name, "a\\n\nb");
        assert_int_equal(listed(role).tracer, 0);
    }
    assert_int_equal(listed(SPINS).state, 'R');

    /* A caller that knows fewer fields, or has less room, gets no more. */
    int tids[3] = {0, 0, -1};
    assert_int_equal(unspool_space_threads(space, (void *)tids, 2, sizeof *tids), ROLES + 1);
    assert_true(tids[0] == child && tids[1] > 0 && tids[2] == -1);
    assert_int_equal(unspool_space_threads(space, NULL, 0, 0), ROLES + 1);
}

TEST(stacks_are_right_and_nobody_can_tell)
{
    start();
    struct unspool_state snapshot = {.size = sizeof snapshot};
    unspool_space_set_reader(space, NULL, NULL);
    for (int role = SPINS; role < WRITES; role++) {
        unsigned options = role < POLLS ? 0 : UNSPOOL_MAY_DISTURB;
        assert_right(role, trace_live(role, options));
        assert_int_equal(unspool_space_capture(space, actors[role].tid, options, buffer,
                                               sizeof buffer, &snapshot),
                         0);
        assert_int_equal(~snapshot.known & ((2ULL << HOST_PC) - 1), 0);
        if (role == SPINS_DEEP)
            assert_int_equal(trace_of(space, &snapshot).end, UNSPOOL_END_SNAPSHOT);
        else
            assert_right(role, trace_of(space, &snapshot));
        await_sleep(role);
        assert_int_equal(listed(role).tracer, 0);
        assert_true(is_spinner(role) || !actors[role].returns);
    }
    /* Our child has nothing to report. */
    assert_int_equal(waitpid(-1, NULL, WNOHANG | WUNTRACED | __WALL), 0);
}

TEST(a_sleeper_is_not_stopped_without_need)
{
    start();
    struct unspool_state snapshot = {.size = sizeof snapshot};
    uint64_t switches = listed(RESTS).switches;
    assert_int_equal(trace_live(RESTS, 0).end, UNSPOOL_END_ROOT);
    assert_int_equal(unspool_space_capture(space, actors[RESTS].tid, 0, buffer, 512, &snapshot), 0);
    assert_text_equal(locate(space, snapshot.regs[HOST_PC]).symbol, "rest");
    assert_int_equal(snapshot.stack_size, 512);
    assert_int_equal(listed(RESTS).switches, switches);

    switches = listed(PAUSES).switches;
    assert_int_equal(trace_live(PAUSES, UNSPOOL_NO_STOP).end, UNSPOOL_END_NO_REGISTER);
    assert_int_equal(listed(PAUSES).switches, switches);
    assert_int_equal(trace_live(SPINS, UNSPOOL_NO_STOP).count, -EAGAIN);
    trace_live(PAUSES, 0);
    assert_true(listed(PAUSES).switches > switches);
}

TEST(a_thread_that_could_tell_is_left_alone)
{
    start();
    for (int role = POLLS; role < ROLES; role++) {
        uint64_t switches = listed(role).switches;
        assert_int_equal(trace_live(role, 0).count, -EINPROGRESS);
        assert_int_equal(listed(role).switches, switches);
    }
}

#ifdef __x86_64__
/* Its frame is based on rbp, and is full of the frames of earlier calls. */
__attribute__((no_sanitize_address)) static FRAME void wait_in_frame(struct actor *actor)
{
    SHADOW_ENTER(&actor->shadow);
    char unused[3000];
    __asm__ volatile("" : : "r"(unused), "r"(__builtin_frame_address(0)));
    actor->tid = (int)syscall(SYS_gettid);
    while (actor->tid)
        syscall(SYS_pause);
}

static FRAME void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

TEST(a_frame_pointer_is_inferred_without_a_stop)
{
    start();
    stop(NULL);
    actors[PAUSES] = (struct actor){0};
    child = fork();
    if (!child) {
        litter(100);
        wait_in_frame(&actors[PAUSES]);
        _exit(0);
    }
    while (!actors[PAUSES].tid)
        usleep(1000);
    assert_int_equal(unspool_space_open_pid(child, &space), 0);
    struct trace trace;
    while ((trace = trace_live(PAUSES, UNSPOOL_NO_STOP)).count == -EAGAIN)
        usleep(1000);
    struct trace stopped = trace_live(PAUSES, 0);
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_int_equal(trace.ips[2], actors[PAUSES].shadow.notes[0].address);
    assert_int_equal(trace.count, stopped.count);
    assert_memory_equal(trace.ips, stopped.ips, trace.count * sizeof *trace.ips);
    assert_int_equal(trace.flags[2], UNSPOOL_FRAME_GUESSED);
}
#endif

static void *reap(void *status)
{
    while (waitpid(child, status, 0) == child && WIFSTOPPED(*(int *)status))
        continue;
    return NULL;
}

TEST(our_own_wait_does_not_matter)
{
    start();
    pthread_t reaper;
    int status = 0, failures = 0;
    struct unspool_state snapshot = {.size = sizeof snapshot};
    assert_int_equal(pthread_create(&reaper, NULL, reap, &status), 0);
    for (int i = 0; i < 20; i++)
        failures += unspool_space_capture(space, child, 0, NULL, 0, &snapshot) != 0 ||
                    trace_live(SPINS, 0).end != UNSPOOL_END_ROOT;
    kill(child, SIGTERM);
    pthread_join(reaper, NULL);
    child = 0;
    assert_int_equal(failures, 0);
    assert_int_equal(status, SIGTERM);
    assert_int_equal(trace_live(SPINS, 0).count, -ESRCH);
    assert_int_equal(unspool_space_threads(space, NULL, 0, 0), -ESRCH);
    assert_int_equal(unspool_space_refresh(space), -ESRCH);
    assert_text_equal(locate(space, (uint64_t)rest).symbol, "rest");
}

TEST(refusals)
{
    start();
    struct unspool_state snapshot = {.size = sizeof snapshot};
    unspool_space *other;
    assert_int_equal(unspool_space_capture(space, getppid(), 0, NULL, 0, &snapshot), -ESRCH);
    assert_int_equal(unspool_space_capture(space, child, 0, NULL, 1, &snapshot), -EINVAL);
    assert_int_equal(trace_live(SPINS, 4).count, -EINVAL);
    assert_int_equal(unspool_space_new(&other), 0);
    assert_int_equal(unspool_space_refresh(other), -EINVAL);
    assert_int_equal(unspool_space_threads(other, NULL, 0, 0), -EINVAL);
    unspool_space_free(other);
    assert_int_equal(unspool_space_open_pid(getpid(), &other), 0);
    assert_int_equal(unspool_space_capture(other, getpid(), 0, NULL, 0, &snapshot), -EINVAL);
    unspool_space_free(other);

    int tid = actors[SPINS].tid;
    assert_int_equal(ptrace(PTRACE_SEIZE, tid, NULL, NULL), 0);
    int tracer = listed(SPINS).tracer, error = trace_live(SPINS, 0).count;
    kill(child, SIGKILL);
    waitpid(tid, NULL, __WALL);
    assert_int_equal(tracer, getpid());
    assert_int_equal(error, -EBUSY);
}

/* As process 1, with a child that is process 2; /proc has others under those ids. */
static bool finds_the_right_processes(void)
{
    struct unspool_location at;
    struct unspool_thread thread;
    struct trace trace;
    bool is_right = !unspool_space_open_pid(getpid(), &space) &&
                    !unspool_space_locate(space, (uint64_t)rest, &at, sizeof at) && at.symbol &&
                    !strcmp(at.symbol, "rest") && unspool_space_refresh(space) >= 0;
    long fd = syscall(434 /* pidfd_open */, getpid(), 0);
    if (!is_right || fd < 0)
        return is_right;
    child = fork();
    if (!child)
        rest();
    if (unspool_space_open_pid(child, &space))
        return false;
    while (unspool_space_threads(space, &thread, 1, sizeof thread) == 1 && thread.state != 'S')
        usleep(1000);
    return thread.tid == child &&
           unspool_space_trace(space, child, 0, trace.ips, NULL, FRAMES, &trace.end) > 0 &&
           trace.end == UNSPOOL_END_ROOT;
}

TEST(a_pid_namespace_with_its_parents_proc)
{
    if (getenv("GUEST_ROOT")) {
        print_message("by the outer id, qemu-user shows its own mappings\n");
        skip();
    }
    int status = -1;
    pid_t parent = fork();
    if (!parent) {
        if (unshare(CLONE_NEWPID) && unshare(CLONE_NEWUSER | CLONE_NEWPID))
            _exit(CANNOT_RUN);
        if (!fork())
            _exit(!finds_the_right_processes());
        _exit(wait(&status) < 0 || status);
    }
    waitpid(parent, &status, 0);
    if (WEXITSTATUS(status) == CANNOT_RUN) {
        print_message("namespaces are not allowed here\n");
        skip();
    }
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(threads_are_listed, stop),
        cmocka_unit_test_teardown(stacks_are_right_and_nobody_can_tell, stop),
        cmocka_unit_test_teardown(a_sleeper_is_not_stopped_without_need, stop),
        cmocka_unit_test_teardown(a_thread_that_could_tell_is_left_alone, stop),
#ifdef __x86_64__
        cmocka_unit_test_teardown(a_frame_pointer_is_inferred_without_a_stop, stop),
#endif
        cmocka_unit_test_teardown(our_own_wait_does_not_matter, stop),
        cmocka_unit_test_teardown(refusals, stop),
        cmocka_unit_test(a_pid_namespace_with_its_parents_proc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
