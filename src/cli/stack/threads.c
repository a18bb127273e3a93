#include "cli/stack/threads.h"

#include "cli/alloc.h"
#include "cli/stack/halt.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    FRAMES_MAX = 1 << 20,
    RED_ZONE = 128,
    COPY_BYTES = 64 << 10, /* a deeper stack is read by the walk itself */
    LOOKS = 3
};

static void unwind(struct thread *thread, const unspool_space *space,
                   const struct unspool_snapshot *snapshot)
{
    static uint64_t ips[FRAMES_MAX];
    static uint8_t flags[FRAMES_MAX];
    free(thread->ips);
    free(thread->flags);
    thread->count = unspool_space_unwind(space, snapshot, ips, flags, FRAMES_MAX, &thread->end);
    thread->ips = xmemdup(ips, thread->count * sizeof *ips);
    thread->flags = xmemdup(flags, thread->count);
}

static void add_thread(struct threads *threads, const struct thread *thread)
{
    threads->list = xreserve(threads->list, &threads->capacity, threads->count + 1, sizeof *thread);
    threads->list[threads->count++] = *thread;
}

static void free_thread(struct thread *thread)
{
    free(thread->name);
    free(thread->problem);
    free(thread->ips);
    free(thread->flags);
}

void threads_free(struct threads *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        free_thread(&threads->list[i]);
    free(threads->list);
    unspool_space_free(threads->space);
}

static _Noreturn void die_of_core(const char *path, int error)
{
    switch (-error) {
    case UNSPOOL_ENOTELF:
        die("%s is not a core file, or is damaged; if it is compressed, unpack it first", path);
    case UNSPOOL_ENOTCORE:
        die("%s is a program or a library, not a core; give the core file alone", path);
    case UNSPOOL_EFOREIGN:
        die("%s is not from a 64-bit x86 program; try gdb or eu-stack", path);
    case UNSPOOL_ECUTOFF:
        die("%s is cut off before its first thread; dump it again with a larger ulimit -c", path);
    default:
        die("cannot read %s: %s; check the path and its permissions", path, strerror(-error));
    }
}

void threads_of_core(struct threads *threads, const char *path)
{
    int result = unspool_space_open_core(path, &threads->space);
    if (result)
        die_of_core(path, result);
    struct unspool_snapshot snapshot;
    while ((result = unspool_space_thread(threads->space, (int)threads->count, &snapshot)) >= 0) {
        struct thread thread = {.tid = result};
        unwind(&thread, threads->space, &snapshot);
        add_thread(threads, &thread);
    }
    if (result == -UNSPOOL_ECUTOFF)
        warning("%s is cut off, so threads and frames may be missing; check ulimit -c and free "
                "disk space",
                path);
}

struct capture {
    struct threads *threads;
    int pid;
    int *tids;
    size_t count, next;
    unspool_space *copy_only; /* the process's mappings, without the process's memory */
    bool wanted_more;
};

static size_t refuse_to_read(void *arg, uint64_t address, void *buffer, size_t size)
{
    (void)address, (void)buffer, (void)size;
    ((struct capture *)arg)->wanted_more = true;
    return 0;
}

/* A thread that sleeps throughout need not be stopped, and so its timeouts are not disturbed. The
 * walk ends early if it needs a register that the kernel does not show. */
static void look_at_sleeper(const struct capture *capture, struct task *task, struct thread *thread)
{
    struct unspool_snapshot snapshot;
    long call;
    for (int look = 0; look < LOOKS && task_sleeping_registers(task, &snapshot, &call); look++) {
        unsigned long switches = task->switches;
        unwind(thread, capture->threads->space, &snapshot);
        if (task_sleeping_registers(task, &snapshot, &call) && task_update(task) &&
            task->switches == switches)
            return;
        thread->count = 0;
    }
}

static enum halt_result stop_and_copy(struct capture *capture, struct task *task,
                                      struct thread *thread, struct halt *halt)
{
    static uint8_t copy[COPY_BYTES];
    struct unspool_snapshot snapshot;
    enum halt_result result = halt_thread(halt, task, thread->tid, &snapshot);
    if (result != HALT_STOPPED)
        return result;
    snapshot.stack_address = snapshot.regs[UNSPOOL_RSP] - RED_ZONE;
    struct iovec to = {copy, sizeof copy}, from = {(void *)snapshot.stack_address, sizeof copy};
    ssize_t size = process_vm_readv(thread->tid, &to, 1, &from, 1, 0);
    halt_resume(halt);

    snapshot.stack = copy;
    snapshot.stack_size = size > 0 ? size : 0;
    capture->wanted_more = false;
    unwind(thread, capture->copy_only, &snapshot);
    if (!capture->wanted_more || halt->is_still_traced)
        return result;

    /* A deep stack, a signal stack or generated code: only a walk can tell what to copy. */
    if (halt_thread(halt, task, thread->tid, &snapshot) == HALT_STOPPED) {
        unwind(thread, capture->threads->space, &snapshot);
        halt_resume(halt);
    }
    return result;
}

static const char permission_remedy[] =
    "run as its user or as root, with CAP_SYS_PTRACE in a container, and see "
    "/proc/sys/kernel/yama/ptrace_scope";

static char *describe_problem(enum halt_result result, const struct task *task)
{
    if (result == HALT_FOREIGN)
        return xstrdup("it runs 32-bit code; try gdb or eu-stack");
    if (result == HALT_HARMFUL)
        return xstrdup("a stop would disturb its connect call; try again when that has ended");
    if (result == HALT_STUCK)
        return xformat("it does not stop (state %c); try again later", task->state);
    if (task->tracer)
        return xformat("process %d is tracing it; detach that first", task->tracer);
    return xformat("permission denied; %s", permission_remedy);
}

/* Returns whether the thread is still traced. */
static bool capture_thread(struct capture *capture, int tid)
{
    struct thread thread = {.tid = tid};
    struct halt halt = {0};
    struct task task;
    enum halt_result result = HALT_GONE;
    if (task_open(&task, capture->pid, tid)) {
        look_at_sleeper(capture, &task, &thread);
        bool is_whole = thread.count && thread.end == UNSPOOL_END_ROOT;
        result = is_whole ? HALT_STOPPED : stop_and_copy(capture, &task, &thread, &halt);
    }
    if (result == HALT_GONE) {
        free_thread(&thread);
    } else {
        thread.name = xstrdup(task.name);
        thread.problem = result == HALT_STOPPED ? NULL : describe_problem(result, &task);
        add_thread(capture->threads, &thread);
    }
    task_close(&task);
    return halt.is_still_traced;
}

static void *run_tracer(void *arg)
{
    struct capture *capture = arg;
    while (capture->next < capture->count)
        if (capture_thread(capture, capture->tids[capture->next++]))
            break;
    return NULL;
}

static void capture_all(struct capture *capture)
{
    /* Ctrl-Z waits, as it would leave a thread stopped for as long as we are. */
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    halt_prepare();
    sigprocmask(SIG_BLOCK, &suspension, NULL);
    while (capture->next < capture->count) {
        pthread_t tracer;
        int error = pthread_create(&tracer, NULL, run_tracer, capture);
        if (error)
            die("cannot start a thread: %s", strerror(error));
        pthread_join(tracer, NULL);
    }
    sigprocmask(SIG_UNBLOCK, &suspension, NULL);
}

static _Noreturn void die_of_process(int pid, int error)
{
    size_t count;
    free(task_list(pid, &count));
    if (error == -ESRCH && count)
        die("process %d is a kernel thread or has exited, so it has no stack; pick another", pid);
    if (error == -ESRCH && access("/proc/self", F_OK))
        die("cannot inspect process %d without /proc; mount it first", pid);
    if (error == -ESRCH)
        die("there is no process %d; find its id with ps or pgrep", pid);
    if (error == -UNSPOOL_EFOREIGN)
        die("process %d is not a 64-bit x86 program; try gdb or eu-stack", pid);
    if (error == -EACCES || error == -EPERM)
        die("cannot inspect process %d: permission denied; %s", pid, permission_remedy);
    die("cannot inspect process %d: %s", pid, unspool_error_text(error));
}

static void capture_process(struct threads *threads, int pid)
{
    struct capture capture = {.threads = threads, .pid = pid};
    int error = unspool_space_open_pid(pid, &threads->space);
    if (!error)
        error = unspool_space_copy(threads->space, &capture.copy_only);
    if (error)
        die_of_process(pid, error);
    unspool_space_set_reader(capture.copy_only, refuse_to_read, &capture);
    capture.tids = task_list(pid, &capture.count);
    capture_all(&capture);
    free(capture.tids);
    unspool_space_free(capture.copy_only);
}

/* Whether a stack ends in code that exec or dlopen has mapped since we listed the mappings. */
static bool ends_in_new_code(const struct threads *threads, int pid)
{
    unspool_space *now = NULL;
    bool is_new = false;
    for (size_t i = 0; i < threads->count && !is_new; i++) {
        const struct thread *thread = &threads->list[i];
        if (!thread->count || thread->end == UNSPOOL_END_ROOT ||
            (!now && unspool_space_open_pid(pid, &now)))
            continue;
        for (int j = thread->count - 1; j >= 0 && j >= thread->count - 2 && !is_new; j--) {
            struct unspool_location then, since;
            unspool_space_locate(threads->space, thread->ips[j], &then, sizeof then);
            unspool_space_locate(now, thread->ips[j], &since, sizeof since);
            is_new = then.map_start != since.map_start;
        }
    }
    unspool_space_free(now);
    return is_new;
}

void threads_of_process(struct threads *threads, int pid)
{
    capture_process(threads, pid);
    for (int look = 1; look < LOOKS && ends_in_new_code(threads, pid); look++) {
        threads_free(threads);
        *threads = (struct threads){0};
        capture_process(threads, pid);
    }
    if (!threads->count)
        die_of_process(pid, -ESRCH);
    for (size_t i = 0; i < threads->count; i++)
        if (threads->list[i].count)
            return;
    die("cannot inspect process %d: %s", pid, threads->list->problem);
}
