/* The calls of unspool.h for other address spaces. */
#include <errno.h>

#include "common/checkers.h"
#include "local/host.h"
#include "remote/core.h"
#include "remote/lookup.h"
#include "remote/machines.h"
#include "remote/process.h"
#include "remote/shapes.h"
#include "remote/snapshot.h"

static int hand_over(unspool_space *made, int error, unspool_space **space)
{
    if (!made)
        error = -ENOMEM;
    if (error)
        usp_space_free(made);
    *space = error ? NULL : made;
    note_result(space, sizeof(unspool_space *));
    return error;
}

int unspool_space_new_for(unsigned machine, unspool_space **space)
{
    MUTE_SANITIZERS();
    const struct arch *arch = usp_machine(machine);
    return space ? hand_over(usp_space_new(arch), arch ? 0 : -UNSPOOL_EFOREIGN, space) : -EINVAL;
}

int unspool_space_new(unspool_space **space)
{
    return unspool_space_new_for(HOST->machine, space);
}

int unspool_space_copy(const unspool_space *from, unspool_space **space)
{
    MUTE_SANITIZERS();
    if (!space)
        return -EINVAL;
    if (from)
        return hand_over(usp_space_copy(from), 0, space);
    hand_over(NULL, 0, space);
    return -EINVAL;
}

int unspool_space_open_pid(int pid, unspool_space **space)
{
    MUTE_SANITIZERS();
    int error = unspool_space_new(space);
    return error ? error : hand_over(*space, usp_process_load(*space, pid), space);
}

int unspool_space_open_core(const char *path, unspool_space **space)
{
    MUTE_SANITIZERS();
    int error = unspool_space_new(space);
    return error ? error : hand_over(*space, path ? usp_core_load(*space, path) : -EINVAL, space);
}

void unspool_space_free(unspool_space *space)
{
    MUTE_SANITIZERS();
    usp_space_free(space);
}

static bool is_range(uint64_t start, uint64_t size)
{
    return start + size > start;
}

int unspool_space_map_file(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                           const char *path, const void *build_id, size_t build_id_size)
{
    MUTE_SANITIZERS();
    if (!space || !is_range(start, size) || build_id_size > BUILD_ID_MAX ||
        (build_id_size && !build_id))
        return -EINVAL;
    return usp_space_map_file(space, start, size, offset, path,
                              (struct span){build_id, build_id_size, 0});
}

int unspool_space_map_bytes(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                            const char *name, const void *image, size_t image_size)
{
    MUTE_SANITIZERS();
    if (!space || !is_range(start, size) || !name || !image)
        return -EINVAL;
    return usp_space_map_bytes(space, start, size, offset, name,
                               (struct span){image, image_size, 0});
}

int unspool_space_unmap(unspool_space *space, uint64_t start, uint64_t size)
{
    MUTE_SANITIZERS();
    if (!space || !is_range(start, size))
        return -EINVAL;
    return usp_mappings_replace(&space->mappings, start, start + size, NULL);
}

void unspool_space_set_reader(unspool_space *space, unspool_read_fn *read, void *arg)
{
    if (space)
        space->reader = (struct memory){read, arg};
}

/* `snapshot` is null if the caller's is unfit for the space. */
static ALWAYS_INLINE int unwind(__typeof__(usp_remote_unwind) *walk, const unspool_space *space,
                                const struct snapshot *snapshot, uint64_t *ips, uint8_t *flags,
                                int max, enum unspool_end *end)
{
    MUTE_SANITIZERS();
    note_result(end, sizeof *end);
    if (likely(snapshot &&
               snapshot->known >> space->arch->pc & snapshot->known >> space->arch->sp & 1 &&
               (snapshot->stack || !snapshot->stack_size) && max >= 0 && (ips || !max))) {
        int count = walk(space, snapshot, ips, flags, max, end);
        note_result(ips, count * sizeof *ips);
        note_result(flags, count);
        return count;
    }
    if (end)
        *end = UNSPOOL_END_INVALID;
    return 0;
}

int unspool_space_unwind(const unspool_space *space, const struct unspool_snapshot *snapshot,
                         uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end)
{
    bool fits = space && snapshot && space->arch->machine == UNSPOOL_X86_64;
    return unwind(usp_remote_unwind, space, fits ? &SNAPSHOT_OF(snapshot) : NULL, ips, flags, max,
                  end);
}

static bool state_fits(const struct unspool_state *state, const unspool_space *space)
{
    /* A later release's flag may change what the registers mean. */
    return space && state_is_whole(state) && state->machine == space->arch->machine &&
           !(state->flags & ~(uint64_t)UNSPOOL_STATE_PRECISE);
}

int unspool_space_unwind_state(const unspool_space *space, const struct unspool_state *state,
                               uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end)
{
    bool fits = state_fits(state, space);
    if (unlikely(fits && state->flags & UNSPOOL_STATE_PRECISE))
        return unwind(usp_remote_unwind_precise, space, &SNAPSHOT_OF(state), ips, flags, max, end);
    return unwind(usp_remote_unwind, space, fits ? &SNAPSHOT_OF(state) : NULL, ips, flags, max,
                  end);
}

int unspool_space_thread_state(const unspool_space *space, int index, struct unspool_state *state)
{
    MUTE_SANITIZERS();
    const struct core_info *core = space ? usp_core_info(space) : NULL;
    if (!core || index < 0 || !state_is_whole(state))
        return -EINVAL;
    if ((size_t)index >= core->thread_count)
        return core->is_cut_off ? -UNSPOOL_ECUTOFF : -ENOENT;
    const struct core_thread *thread = &core->threads[index];
    const struct unspool_state found = usp_state_of(space->arch, thread->regs, thread->known);
    usp_state_hand_over(&found, state);
    return thread->tid;
}

int unspool_space_thread(const unspool_space *space, int index, struct unspool_snapshot *snapshot)
{
    struct unspool_state state = {.size = sizeof state};
    int result = snapshot ? unspool_space_thread_state(space, index, &state) : -EINVAL;
    if (result < 0)
        return result;
    if (state.machine != UNSPOOL_X86_64)
        return -UNSPOOL_EFOREIGN;
    MUTE_SANITIZERS();
    *snapshot = (struct unspool_snapshot){.known = state.known};
    memcpy(snapshot->regs, state.regs, sizeof snapshot->regs);
    note_result(snapshot, sizeof *snapshot);
    return result;
}

int unspool_space_core(const unspool_space *space, struct unspool_core *core, size_t size)
{
    MUTE_SANITIZERS();
    const struct core_info *info = space ? usp_core_info(space) : NULL;
    if (!info || !core)
        return -EINVAL;
    memset(core, 0, size);
    memcpy(core, &info->process, MIN(size, sizeof info->process));
    note_result(core, size);
    return 0;
}

int unspool_space_set_files(unspool_space *space, const char *program, const char *root)
{
    MUTE_SANITIZERS();
    return space ? usp_core_set_files(space, program, root) : -EINVAL;
}

int unspool_space_locate(const unspool_space *space, uint64_t address,
                         struct unspool_location *location, size_t size)
{
    MUTE_SANITIZERS();
    if (!space || !location)
        return -EINVAL;
    struct unspool_location found;
    int error = usp_remote_locate(space, address, &found);
    /* The caller may have been built against an older header, or a newer one. */
    memset(location, 0, size);
    memcpy(location, &found, MIN(size, sizeof found));
    note_result(location, size);
    note_text(found.module);
    note_text(found.symbol);
    note_result(found.build_id, found.build_id_size);
    return error;
}

int unspool_space_function(const unspool_space *space, uint64_t address, uint64_t *start,
                           uint64_t *size)
{
    MUTE_SANITIZERS();
    if (!space || !start || !size)
        return -EINVAL;
    struct code_info info = {0};
    unsigned epoch = modules_enter();
    enum unspool_end end = usp_remote_describe(space, address, &info);
    modules_leave(epoch);
    if (end != END_NONE)
        return -ENOENT;
    *start = info.fde.start + info.bias;
    *size = info.fde.end - info.fde.start;
    note_result(start, sizeof *start);
    note_result(size, sizeof *size);
    return 0;
}

size_t unspool_set_memory_limit(size_t bytes)
{
    MUTE_SANITIZERS();
    return usp_modules_set_limit(bytes);
}
