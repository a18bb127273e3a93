#include "remote/snapshot.h"

#include "remote/jit_list.h"
#include "remote/module_data.h"
#include "remote/shapes.h"
#include "walk/trace.h"

enum {
    /* A frame's saved registers lie below its return address, which is read first. */
    LOOK_BACK = 8 * SAVE_DEPTH_MAX,
    CHUNK_BYTES = 2 * PAGE_BYTES,
    LINE_BYTES = 64,
    PREFETCH_BYTES = 3072
};

struct snapshot_walk {
    const struct snapshot *snapshot;
    struct stack_window copy;
    struct walk walk;
    /* The reader's last answers. A trace runs ahead on a copy of `walk` and may come back to it, so
     * that copy must not overwrite what the original's window shows. */
    uint8_t chunks[2][CHUNK_BYTES];
};

static uint64_t tag_of(const struct arch *arch, uint64_t address)
{
    return arch->is_linked ? address >> 56 << 56 : 0;
}

static bool fetch(struct walk *walk, uint64_t start, uint64_t end, uint64_t address)
{
    const struct unspool_space *space = walk->space;
    struct snapshot_walk *state = walk->arg;
    uint8_t *chunk = state->chunks[walk != &state->walk];
    size_t size =
        memory_read(&space->reader, start ^ tag_of(walk->arch, start), chunk, end - start);
    walk->window = (struct stack_window){start, start + size, (uint64_t)chunk - start};
    return window_holds(&walk->window, address);
}

/* The target may have run since the copy was taken, so a chunk stays clear of the copy. */
static bool fetch_around(struct walk *walk, uint64_t address)
{
    const struct stack_window *copy = &((const struct snapshot_walk *)walk->arg)->copy;
    uint64_t start = address - MIN(address % PAGE_BYTES, LOOK_BACK);
    uint64_t end = page_down(start) + CHUNK_BYTES;
    if (copy->start < copy->end && address >= copy->start)
        start = MAX(start, MIN(address, copy->end));
    else if (copy->start < copy->end)
        end = MIN(end, copy->start);
    /* Some readers give all that is asked for or nothing. */
    return fetch(walk, start, end, address) || fetch(walk, address, address + 8, address);
}

static enum unspool_end read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct unspool_space *space = walk->space;
    const struct snapshot_walk *state = walk->arg;
    const struct stack_window *copy = &state->copy;
    /* An epilogue's rules point at slots just below the copy, which the thread may have reused by
     * now. When such a read fails, the walker knows that the register was popped. */
    bool is_popped = copy->start < copy->end && copy->start - address - 1 < walk->arch->red_zone;
    if (window_holds(copy, address))
        walk->window = *copy;
    else if (!space->reader.read || is_popped)
        return UNSPOOL_END_SNAPSHOT;
    else if (address > UINT64_MAX - CHUNK_BYTES || !fetch_around(walk, address))
        return UNSPOOL_END_UNREADABLE;
    *word = peek(address + walk->window.delta);
    return END_NONE;
}

static enum unspool_end read_origin(struct walk *walk, unsigned reg, uint64_t *value)
{
    const struct snapshot *snapshot = ((const struct snapshot_walk *)walk->arg)->snapshot;
    if (reg >= COLUMN_VECTORS || !(snapshot->known >> dwarf_number(reg) & 1))
        return UNSPOOL_END_NO_REGISTER;
    *value = snapshot->regs[dwarf_number(reg)];
    return END_NONE;
}

static shape_t find_shape(struct walk *walk, uint64_t pc, bool is_exact)
{
    return usp_remote_shape(walk->space, pc, is_exact);
}

static bool find_region(struct walk *walk, uint64_t address, struct code_region *region)
{
    const struct unspool_space *space = walk->space;
    const struct mapping *mapping = space_find_code(space, address);
    struct module_data *code =
        mapping && mapping->module ? module_data_get(space, mapping, DATA_SHAPES, NULL) : NULL;
    if (code)
        *region = (struct code_region){mapping->start, mapping->end - mapping->start, mapping->bias,
                                       &code->shapes};
    return code;
}

/* A copy is seldom in this processor's cache, and the walk would wait for its lines one by one. */
static ALWAYS_INLINE void prefetch_stack(const struct stack_window *copy, uint64_t sp)
{
    size_t size = window_holds(copy, sp) ? MIN(copy->end - sp, PREFETCH_BYTES) : 0;
    for (size_t offset = 0; offset < size; offset += LINE_BYTES)
        __builtin_prefetch((const void *)(sp + copy->delta + offset), 0, 2); /* into L2 */
}

static ALWAYS_INLINE struct walk *start_walk(struct snapshot_walk *state,
                                             const struct unspool_space *space,
                                             const struct snapshot *snapshot)
{
    static const struct walk_ops ops = {.read = read_word,
                                        .read_origin = read_origin,
                                        .read_code = usp_remote_walk_read_code,
                                        .describe = usp_remote_walk_describe,
                                        .shape = find_shape,
                                        .region = find_region};
    uint64_t start = snapshot->stack_address;
    /* Frames are found from sp, so the copy is placed under its tag. */
    start ^= tag_of(space->arch, start ^ snapshot->regs[space->arch->sp]);
    state->snapshot = snapshot;
    state->copy =
        (struct stack_window){start, start + MIN(snapshot->stack_size, UINT64_MAX - start),
                              (uint64_t)snapshot->stack - start};

    prefetch_stack(&state->copy, snapshot->regs[space->arch->sp]);

    struct walk *walk = &state->walk;
    usp_walk_start(walk, space->arch, &ops, snapshot->regs[space->arch->pc],
                   snapshot->regs[space->arch->sp], true);
    walk->space = (void *)space;
    walk->arg = state;
    walk->window = state->copy;
    if (space->arch->is_linked)
        walk->code_mask = space_code_mask(space, walk->sp);
    return walk;
}

int usp_remote_unwind(const struct unspool_space *space, const struct snapshot *snapshot,
                      uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end)
{
    struct snapshot_walk state;
    struct walk *walk = start_walk(&state, space, snapshot);
    struct trace_buffer buffer = {.ips = ips, .flags = flags, .max = max};
    unsigned epoch = modules_enter();
    enum unspool_end reason = usp_trace(walk, &buffer);
    modules_leave(epoch);
    if (end)
        *end = reason;
    return buffer.count;
}

static NOINLINE enum settled settle(const struct unspool_space *space,
                                    const struct snapshot *snapshot, uint64_t *regs)
{
    const struct arch *arch = space->arch;
    struct snapshot_walk state;
    struct walk *walk = start_walk(&state, space, snapshot);
    unsigned epoch = modules_enter();
    enum settled settled = arch->settle(walk, &regs[arch->pc], &regs[arch->sp]);
    modules_leave(epoch);
    return settled;
}

int usp_remote_unwind_precise(const struct unspool_space *space, const struct snapshot *snapshot,
                              uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end)
{
    if (!max || !space->arch->settle)
        return usp_remote_unwind(space, snapshot, ips, flags, max, end);
    struct snapshot changed = *snapshot;
    uint64_t regs[REGISTERS_MAX];
    changed.regs = memcpy(regs, snapshot->regs, space->arch->register_count * sizeof *regs);
    enum settled settled = settle(space, &changed, regs);
    int count = settled != SETTLED_WITHIN;
    if (settled != SETTLED_NOWHERE)
        count += usp_remote_unwind(space, &changed, ips + count, flags ? flags + count : NULL,
                                   max - count, end);
    else if (end)
        *end = UNSPOOL_END_NO_REGISTER;
    ips[0] = snapshot->regs[space->arch->pc];
    if (flags)
        flags[0] = UNSPOOL_FRAME_EXACT;
    if (flags && settled == SETTLED_IN_CALLER && count > 1)
        flags[1] = UNSPOOL_FRAME_GUESSED;
    return count;
}
