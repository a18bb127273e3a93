#include "cli/stack/threads.h"

#include "cli/alloc.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FRAMES_MAX = 1 << 20, LOOKS = 3 };

static uint64_t ips[FRAMES_MAX];
static uint8_t flags[FRAMES_MAX];

static void keep_frames(struct thread *thread, int count)
{
    thread->count = count;
    thread->ips = xmemdup(ips, count * sizeof *ips);
    thread->flags = xmemdup(flags, count);
}

static void add_thread(struct threads *threads, const struct thread *thread)
{
    threads->list = xreserve(threads->list, &threads->capacity, threads->count + 1, sizeof *thread);
    threads->list[threads->count++] = *thread;
}

static void drop_threads(struct threads *threads)
{
    while (threads->count) {
        struct thread *thread = &threads->list[--threads->count];
        free(thread->name);
        free(thread->problem);
        free(thread->ips);
        free(thread->flags);
    }
}

void threads_free(struct threads *threads)
{
    drop_threads(threads);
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
        die("%s is not from an x86_64 or aarch64 program; try gdb or eu-stack", path);
    case UNSPOOL_ECUTOFF:
        die("%s is cut off before its first thread; dump it again with a larger ulimit -c", path);
    default:
        die("cannot read %s: %s; check the path and its permissions", path, strerror(-error));
    }
}

static void find_files(unspool_space *space, const char *program, const char *root)
{
    struct stat status;
    if (root && (stat(root, &status) != 0 || !S_ISDIR(status.st_mode)))
        die("%s is not a directory; give --sysroot a copy of the core's machine's root", root);
    int error = program || root ? unspool_space_set_files(space, program, root) : 0;
    if (error)
        die("cannot use %s: %s; give --exe the very program that dumped the core",
            program ? program : root, unspool_error_text(error));
}

void threads_of_core(struct threads *threads, const char *path, const char *program,
                     const char *root)
{
    int result = unspool_space_open_core(path, &threads->space);
    if (result)
        die_of_core(path, result);
    find_files(threads->space, program, root);
    unspool_space_core(threads->space, &threads->process, sizeof threads->process);
    struct unspool_state snapshot = {.size = sizeof snapshot};
    while ((result = unspool_space_thread_state(threads->space, (int)threads->count, &snapshot)) >=
           0) {
        struct thread thread = {.tid = result};
        keep_frames(&thread, unspool_space_unwind_state(threads->space, &snapshot, ips, flags,
                                                        FRAMES_MAX, &thread.end));
        add_thread(threads, &thread);
    }
    if (result == -UNSPOOL_ECUTOFF)
        warning("%s is cut off, so threads and frames may be missing; check ulimit -c and free "
                "disk space",
                path);
}

static const char permission_remedy[] =
    "run as its user or as root, with CAP_SYS_PTRACE in a container, and see "
    "/proc/sys/kernel/yama/ptrace_scope";

static char *describe_problem(int error, const struct unspool_thread *listed)
{
    switch (-error) {
    case UNSPOOL_EFOREIGN:
        return xstrdup("it runs 32-bit code; try gdb or eu-stack");
    case EINPROGRESS:
        return xstrdup("a stop would disturb its connect call; try again when that has ended");
    case ETIMEDOUT:
        return xformat("it does not stop (state %c); try again later", listed->state);
    case EBUSY:
        return listed->tracer
                   ? xformat("process %d is tracing it; detach that first", listed->tracer)
                   : xstrdup("another process is tracing it; try again");
    case EPERM:
    case EACCES:
        return xformat("permission denied; %s", permission_remedy);
    default:
        return xstrdup(unspool_error_text(error));
    }
}

static void capture_thread(struct threads *threads, const struct unspool_thread *listed)
{
    struct thread thread = {.tid = listed->tid};
    int count = unspool_space_trace(threads->space, thread.tid, UNSPOOL_MAY_DISTURB, ips, flags,
                                    FRAMES_MAX, &thread.end);
    if (count == -ESRCH)
        return;
    if (count < 0) {
        thread.problem = describe_problem(count, listed);
        count = unspool_space_trace(threads->space, thread.tid, UNSPOOL_NO_STOP, ips, flags,
                                    FRAMES_MAX, &thread.end);
    }
    thread.name = xstrdup(listed->name);
    keep_frames(&thread, count < 0 ? 0 : count);
    add_thread(threads, &thread);
}

static _Noreturn void die_of_process(int pid, int error)
{
    if (error == -ESRCH && getpgid(pid) >= 0 && !access("/proc/self", F_OK))
        die("process %d is a kernel thread or has exited, so it has no stack; pick another", pid);
    if (error == -ESRCH && access("/proc/self", F_OK))
        die("cannot inspect process %d without /proc; mount it first", pid);
    if (error == -ESRCH)
        die("there is no process %d; find its id with ps or pgrep", pid);
    if (error == -UNSPOOL_EFOREIGN)
        die("process %d is not a 64-bit program of this machine; try gdb or eu-stack", pid);
    if (error == -EACCES || error == -EPERM)
        die("cannot inspect process %d: permission denied; %s", pid, permission_remedy);
    die("cannot inspect process %d: %s", pid, unspool_error_text(error));
}

static void capture_process(struct threads *threads, int pid)
{
    struct unspool_thread *list = NULL;
    size_t capacity = 0;
    int count = 256;
    do {
        list = xreserve(list, &capacity, 2 * (size_t)count, sizeof *list);
        count = unspool_space_threads(threads->space, list, (int)capacity, sizeof *list);
    } while (count > (int)capacity);
    if (count < 0)
        die_of_process(pid, count);
    threads->process.pid = pid;
    if (count)
        memcpy(threads->process.name, list->name, sizeof threads->process.name);
    for (int i = 0; i < count; i++)
        capture_thread(threads, &list[i]);
    free(list);
}

/* Whether a stack ends in code that exec or dlopen has mapped since we listed the mappings. If so,
 * the space is brought up to date. */
static bool ends_in_new_code(struct threads *threads)
{
    unspool_space *now;
    if (unspool_space_copy(threads->space, &now))
        return false;
    bool has_changed = unspool_space_refresh(now) == 1, is_new = false;
    for (size_t i = 0; i < threads->count && has_changed && !is_new; i++) {
        const struct thread *thread = &threads->list[i];
        if (thread->end == UNSPOOL_END_ROOT)
            continue;
        for (int j = thread->count - 1; j >= 0 && j >= thread->count - 2 && !is_new; j--) {
            struct unspool_location then, since;
            unspool_space_locate(threads->space, thread->ips[j], &then, sizeof then);
            unspool_space_locate(now, thread->ips[j], &since, sizeof since);
            is_new = then.map_start != since.map_start;
        }
    }
    unspool_space_free(is_new ? threads->space : now);
    if (is_new)
        threads->space = now;
    return is_new;
}

void threads_of_process(struct threads *threads, int pid)
{
    int error = unspool_space_open_pid(pid, &threads->space);
    if (error)
        die_of_process(pid, error);

    capture_process(threads, pid);
    for (int look = 1; look < LOOKS && ends_in_new_code(threads); look++) {
        drop_threads(threads);
        capture_process(threads, pid);
    }
    if (!threads->count)
        die_of_process(pid, -ESRCH);
    for (size_t i = 0; i < threads->count; i++)
        if (threads->list[i].count)
            return;
    die("cannot inspect process %d: %s", pid, threads->list->problem);
}
