/* The calls of unspool.h for a process that is running. */
#include <errno.h>

#include "common/checkers.h"
#include "remote/capture.h"
#include "remote/process.h"
#include "remote/state.h"
#include "remote/task.h"

static bool is_live(const unspool_space *space)
{
    return space && space->pid;
}

static bool are_options(unsigned options)
{
    return !(options & ~(UNSPOOL_NO_STOP | UNSPOOL_MAY_DISTURB));
}

int unspool_space_refresh(unspool_space *space)
{
    MUTE_SANITIZERS();
    return is_live(space) ? usp_process_refresh(space) : -EINVAL;
}

int unspool_space_threads(const unspool_space *space, struct unspool_thread *threads, int max,
                          size_t size)
{
    MUTE_SANITIZERS();
    if (!is_live(space) || max < 0 || (max && !threads))
        return -EINVAL;
    return usp_task_list(space->pid, threads, max, size);
}

int unspool_space_capture(const unspool_space *space, int tid, unsigned options, void *buffer,
                          size_t size, struct unspool_state *state)
{
    MUTE_SANITIZERS();
    if (!is_live(space) || !are_options(options) || (size && !buffer) || !state_is_whole(state))
        return -EINVAL;
    struct unspool_state taken;
    int error = usp_capture_snapshot(space, tid, options, buffer, size, &taken);
    if (!error) {
        usp_state_hand_over(&taken, state);
        note_result(buffer, taken.stack_size);
    }
    return error;
}

int unspool_space_trace(const unspool_space *space, int tid, unsigned options, uint64_t *ips,
                        uint8_t *flags, int max, enum unspool_end *end)
{
    MUTE_SANITIZERS();
    if (end)
        *end = UNSPOOL_END_INVALID;
    note_result(end, sizeof *end);
    if (!is_live(space) || !are_options(options) || max < 0 || (max && !ips))
        return -EINVAL;
    int count = usp_capture_trace(space, tid, options, ips, flags, max, end);
    if (count > 0) {
        note_result(ips, count * sizeof *ips);
        note_result(flags, count);
    }
    return count;
}
