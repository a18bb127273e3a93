#include "remote/capture.h"

#include <errno.h>
#include <stdlib.h>

#include "common/sys.h"
#include "remote/frame_pointer.h"
#include "remote/halt.h"
#include "remote/process.h"
#include "remote/snapshot.h"
#include "remote/syscall.h"

enum {
    COPY_BYTES = 64 << 10, /* a deeper stack is read by the walk itself */
    LOOKS = 3
};

struct capture {
    struct unspool_space space; /* the caller's mappings, borrowed, with a reader of our choice */
    struct task task;

    void *buffer;
    size_t size;
    struct unspool_state snapshot;

    uint64_t *ips;
    uint8_t *flags;
    int max, count;
    enum unspool_end end;
    bool wanted_more;
};

static int begin(struct capture *capture, const struct unspool_space *space, int tid)
{
    capture->space = *space;
    usp_process_use_thread(&capture->space, tid);
    return tid == sys_gettid() ? -EINVAL : usp_task_find(&capture->task, space->pid, tid);
}

static void copy_stack(void *arg, const struct unspool_state *registers)
{
    struct capture *capture = arg;
    const struct unspool_space *space = &capture->space;
    struct unspool_state *snapshot = &capture->snapshot;
    *snapshot = *registers;
    snapshot->stack = capture->buffer;
    /* On a stack that is nearly full, the red zone is not there to be read. */
    for (int has_zone = 1; has_zone >= 0 && !snapshot->stack_size; has_zone--) {
        snapshot->stack_address =
            host_untagged(snapshot->regs[space->arch->sp]) - has_zone * space->arch->red_zone;
        snapshot->stack_size =
            memory_read(&space->target, snapshot->stack_address, capture->buffer, capture->size);
    }
}

static void walk(void *arg, const struct unspool_state *snapshot)
{
    struct capture *capture = arg;
    capture->count = usp_remote_unwind(&capture->space, &SNAPSHOT_OF(snapshot), capture->ips,
                                       capture->flags, capture->max, &capture->end);
}

static size_t refuse_to_read(void *arg, uint64_t address, void *buffer, size_t size)
{
    (void)address, (void)buffer, (void)size;
    ((struct capture *)arg)->wanted_more = true;
    return 0;
}

static void walk_copy(struct capture *capture)
{
    capture->space.reader = (struct memory){refuse_to_read, capture};
    walk(capture, &capture->snapshot);
    capture->space.reader = capture->space.target;
}

/* A thread that sleeps throughout need not be stopped, but the kernel shows few of its registers.
 */
static int visit_sleeper(struct capture *capture, halted_fn *visit)
{
    static const uint8_t argument_regs[] = {SYSCALL_ARGUMENTS};
    const struct arch *arch = capture->space.arch;
    struct task *task = &capture->task;
    struct sleep sleep;
    for (int look = 0; look < LOOKS && usp_task_sleep(task, &sleep); look++) {
        struct unspool_state snapshot = {.size = sizeof snapshot,
                                         .machine = arch->machine,
                                         .known = 1ULL << arch->sp | 1ULL << arch->pc};
        snapshot.regs[arch->sp] = sleep.sp;
        snapshot.regs[arch->pc] = sleep.pc;
        for (size_t i = 0; i < COUNT_OF(argument_regs) && sleep.call >= 0; i++) {
            snapshot.regs[argument_regs[i]] = sleep.arguments[i];
            snapshot.known |= 1ULL << argument_regs[i];
        }
        uint64_t switches = task->thread.switches;
        visit(capture, &snapshot);
        bool is_asleep = usp_task_sleep(task, &sleep);
        int error = usp_task_update(task);
        if (error || (is_asleep && task->thread.switches == switches))
            return error;
    }
    return -EAGAIN;
}

/* Whether more registers could not have taken the walk further. */
static bool is_enough(const struct capture *capture)
{
    return capture->end == UNSPOOL_END_ROOT || capture->end == UNSPOOL_END_FULL;
}

/* An inferred frame pointer counts only if it leads all the way. */
static void walk_unstopped(void *arg, const struct unspool_state *registers)
{
    struct capture *capture = arg;
    struct unspool_state completed = *registers;
    walk(capture, registers);
    int known = capture->count;
    if (capture->end != UNSPOOL_END_NO_REGISTER ||
        !usp_frame_pointer_infer(&capture->space, &completed, capture->ips, known))
        return;
    walk(capture, &completed);
    if (!is_enough(capture))
        walk(capture, registers);
    else if (capture->flags && capture->count > known)
        capture->flags[known] |= UNSPOOL_FRAME_GUESSED;
}

static bool copy_needs_no_stop(struct capture *capture)
{
    capture->max = (int)MIN(capture->snapshot.stack_size / sizeof(uint64_t) + 2, INT32_MAX);
    capture->ips = malloc(capture->max * sizeof *capture->ips);
    if (!capture->ips)
        return false;
    capture->space.reader = (struct memory){0};
    walk(capture, &capture->snapshot);
    free(capture->ips);
    return is_enough(capture) || capture->end == UNSPOOL_END_SNAPSHOT;
}

int usp_capture_snapshot(const struct unspool_space *space, int tid, unsigned options, void *buffer,
                         size_t size, struct unspool_state *snapshot)
{
    struct capture capture = {.buffer = buffer, .size = size};
    int error = begin(&capture, space, tid);
    if (error)
        return error;
    error = visit_sleeper(&capture, copy_stack);
    if (!(options & UNSPOOL_NO_STOP) && (error ? error == -EAGAIN : !copy_needs_no_stop(&capture)))
        error = usp_halt(space->arch, &capture.task, options, copy_stack, &capture);
    if (!error)
        *snapshot = capture.snapshot;
    return error;
}

static int stop_and_walk(struct capture *capture, unsigned options)
{
    const struct arch *arch = capture->space.arch;
    capture->buffer = malloc(capture->size = COPY_BYTES);
    int error =
        capture->buffer ? usp_halt(arch, &capture->task, options, copy_stack, capture) : -ENOMEM;
    if (!error)
        walk_copy(capture);
    free(capture->buffer);
    /* A deep stack, a signal stack or generated code: only a walk can tell what to copy. */
    if (capture->wanted_more)
        usp_halt(arch, &capture->task, options, walk, capture);
    return error;
}

int usp_capture_trace(const struct unspool_space *space, int tid, unsigned options, uint64_t *ips,
                      uint8_t *flags, int max, enum unspool_end *end)
{
    struct capture capture = {.ips = ips, .flags = flags, .max = max};
    int error = begin(&capture, space, tid);
    if (error)
        return error;
    error = visit_sleeper(&capture, options & UNSPOOL_NO_STOP ? walk_unstopped : walk);
    if (!(options & UNSPOOL_NO_STOP) && (error ? error == -EAGAIN : !is_enough(&capture)))
        error = stop_and_walk(&capture, options);
    if (end && !error)
        *end = capture.end;
    return error ? error : capture.count;
}
