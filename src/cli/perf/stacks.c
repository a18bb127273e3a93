#include "cli/perf/stacks.h"
#include "cli/alloc.h"
#include "common/site.h"

#include <stdlib.h>

/* The entries of a call chain that belong to one context. */
struct chain {
    const uint8_t *words;
    size_t count;
};

static void push(struct stacks *stacks, uint32_t frame)
{
    stacks->frames[stacks->depth++] = frame;
}

/* A null address is no frame: chains end with one, and a call through a null pointer starts so. */
static void push_user(struct stacks *stacks, struct target *target, uint64_t address)
{
    if (address)
        push(stacks, symbolize(stacks->symbolizer, target, address));
}

static uint32_t frame_at(struct stacks *stacks, struct target *target, uint64_t address)
{
    return target ? symbolize(stacks->symbolizer, target, address)
                  : kernel_frame(stacks->kernel, address);
}

/* A return address takes the name of its call; a nameless one stays as recorded. */
static void push_entry(struct stacks *stacks, struct target *target, uint64_t address, bool exact)
{
    uint32_t frame = frame_at(stacks, target, address - !exact);
    if (stacks->profile->frames[frame].symbol == NO_ID) {
        uint32_t recorded = frame_at(stacks, target, address);
        frame = stacks->profile->frames[recorded].symbol == NO_ID ? recorded : frame;
    }
    push(stacks, frame);
}

/* Pushes a chain of user space or, with no target, of the kernel, and returns its outermost
 * instruction. `left_out` is a return address that belongs after the first entry, or 0. */
static uint64_t push_recorded(struct stacks *stacks, struct target *target, struct chain chain,
                              uint64_t left_out)
{
    uint64_t outermost = 0;
    for (size_t i = 0; i < chain.count; i++) {
        uint64_t address = word_at(chain.words, i);
        if (address) {
            push_entry(stacks, target, address, i == 0);
            outermost = address - (i != 0);
        }
        if (i == 0 && left_out) {
            push_entry(stacks, target, left_out, false);
            outermost = left_out - 1;
        }
    }
    return outermost;
}

static bool is_marker(uint64_t word)
{
    return word >= (uint64_t)PERF_CONTEXT_MAX;
}

static bool has_context(const struct sample *sample, uint64_t context, struct chain *chain)
{
    /* A chain that has no marker is in the mode of the sample. */
    uint64_t own =
        sample->mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    size_t first = 0;
    if (sample->chain_size == 0)
        return false;
    if (context != own || is_marker(word_at(sample->chain, 0))) {
        while (first < sample->chain_size && word_at(sample->chain, first) != context)
            first++;
        if (first++ == sample->chain_size)
            return false;
    }
    size_t end = first;
    while (end < sample->chain_size && !is_marker(word_at(sample->chain, end)))
        end++;
    *chain = (struct chain){sample->chain + first * sizeof(uint64_t), end - first};
    return end > first;
}

/* Returns whether the kernel's chain is there and was not cut at the kernel's limit. */
static bool push_kernel(struct stacks *stacks, const struct sample *sample)
{
    struct chain chain;
    if (!has_context(sample, PERF_CONTEXT_KERNEL, &chain)) {
        if (sample->mode == PERF_RECORD_MISC_KERNEL && sample->ip)
            push(stacks, kernel_frame(stacks->kernel, sample->ip));
        return false;
    }
    push_recorded(stacks, NULL, chain, 0);
    size_t limit = sample->event->max_stack;
    return chain.count < (limit ? limit : PERF_MAX_STACK_DEPTH);
}

/* Where the thread was in user space, or 0. */
static uint64_t user_ip(const struct sample *sample)
{
    struct chain chain;
    if (sample->user.known >> sample->machine->pc & 1)
        return sample->user.regs[sample->machine->pc];
    if (has_context(sample, PERF_CONTEXT_USER, &chain))
        return word_at(chain.words, 0);
    return sample->mode == PERF_RECORD_MISC_KERNEL ? 0 : sample->ip;
}

bool lacks_red_zone(const unspool_space *space, const struct sample *sample, int count)
{
    if (count != 1)
        return false;
    /* Given only a red zone whose words point into it, a leaf that reads one gets further. */
    uint64_t zone[16], ips[2];
    struct unspool_state probe = sample->user;
    probe.stack = zone;
    probe.stack_size = sizeof zone;
    probe.stack_address -= sizeof zone;
    for (size_t i = 0; i < sizeof zone / sizeof *zone; i++)
        zone[i] = probe.stack_address;
    enum unspool_end end = UNSPOOL_END_SNAPSHOT;
    return unspool_space_unwind_state(space, &probe, ips, NULL, 2, &end) > 1 ||
           end != UNSPOOL_END_SNAPSHOT;
}

static enum outcome outcome_of_walk(const struct sample *sample, enum unspool_end end)
{
    switch (end) {
    case UNSPOOL_END_ROOT:
        return OUTCOME_WHOLE;
    case UNSPOOL_END_SNAPSHOT:
        return sample->stack_filled ? OUTCOME_COPY_TOO_SMALL : OUTCOME_COPY_FAILED;
    case UNSPOOL_END_NO_FILE:
        return OUTCOME_NO_FILE;
    case UNSPOOL_END_NO_INFO:
        return OUTCOME_NO_INFO;
    default:
        return sample->user.stack_size ? OUTCOME_BAD_FRAME : OUTCOME_COPY_FAILED;
    }
}

static enum outcome push_snapshot(struct stacks *stacks, struct target *target,
                                  const struct sample *sample)
{
    enum unspool_end end = UNSPOOL_END_INVALID;
    int count = unspool_space_unwind_state(target->space, &sample->user, stacks->ips, stacks->flags,
                                           MOST_FRAMES, &end);
    unsigned seen = 0;
    for (int i = 0; i < count; i++) {
        if (stacks->ips[i])
            push_user(stacks, target, trace_site(stacks->ips, stacks->flags, count, i));
        seen |= stacks->flags[i];
    }

    enum outcome outcome = outcome_of_walk(sample, end);
    if (outcome == OUTCOME_COPY_TOO_SMALL && lacks_red_zone(target->space, sample, count))
        outcome = OUTCOME_COPY_FAILED;
    if (sample->user.flags & UNSPOOL_STATE_PRECISE && count == 1 && end == UNSPOOL_END_NO_REGISTER)
        outcome = OUTCOME_RETURNED;
    uint32_t copy = sample->event->attr.sample_stack_user;
    bool known_code = outcome == OUTCOME_WHOLE || (count > 0 && target_has(target, stacks->ips[0]));
    stacks->snapshots += known_code;
    /* perf's own child has no mappings, and is caught in execve, where it has no stack either. */
    if (outcome == OUTCOME_WHOLE)
        stacks->guessed += (seen & UNSPOOL_FRAME_GUESSED) != 0;
    else if (!known_code)
        outcome = sample->user.stack_size ? OUTCOME_NO_MAPPING : OUTCOME_COPY_FAILED;
    else if (outcome == OUTCOME_COPY_TOO_SMALL &&
             (!stacks->smallest_copy || copy < stacks->smallest_copy))
        stacks->smallest_copy = copy;
    return outcome;
}

/* A thread at `pc`, with nothing of its stack. */
static struct unspool_state stackless_state(const struct machine *machine, uint64_t pc)
{
    struct unspool_state state = machine_state(machine);
    state.known = 1ULL << machine->pc | 1ULL << machine->sp;
    state.regs[machine->pc] = pc;
    state.regs[machine->sp] = state.stack_address = 1 << 16;
    return state;
}

/* A recorded chain does not say why it ended, but the unwind tables say which code has no caller:
 * from there, a walk reaches the root without any stack. */
static bool is_root(struct stacks *stacks, struct target *target, uint64_t address)
{
    uint32_t frame = symbolize(stacks->symbolizer, target, address);
    uint32_t known = stacks->outermost.count;
    uint32_t index = intern_add(&stacks->outermost, &frame, sizeof frame);
    if (index == known) {
        const struct machine *machine = events_machine(stacks->tasks->events);
        /* `address` may be the last byte of a call, where no instruction starts. */
        struct unspool_state snapshot = stackless_state(
            machine, machine->number == UNSPOOL_AARCH64 ? address & -4ULL : address);
        enum unspool_end end = UNSPOOL_END_INVALID;
        int count =
            unspool_space_unwind_state(target->space, &snapshot, stacks->ips, NULL, 2, &end);
        stacks->is_root =
            xreserve(stacks->is_root, &stacks->root_capacity, index + 1, sizeof *stacks->is_root);
        stacks->is_root[index] = count == 1 && end == UNSPOOL_END_ROOT;
    }
    return stacks->is_root[index];
}

/* On aarch64 a chain lacks the caller of a function that has made no frame record, so perf samples
 * x30. It is that caller if a walk gets there without any stack. Returns 0 otherwise. */
static uint64_t find_leaf_caller(struct stacks *stacks, struct target *target,
                                 const struct sample *sample, struct chain chain)
{
    enum { LINK = UNSPOOL_AARCH64_X30 };
    if (sample->machine->number != UNSPOOL_AARCH64 || sample->abi != PERF_SAMPLE_REGS_ABI_64 ||
        !(sample->user.known >> LINK & 1))
        return 0;
    struct unspool_state state = stackless_state(sample->machine, word_at(chain.words, 0));
    state.regs[LINK] = sample->user.regs[LINK];
    state.known |= 1ULL << LINK;
    if (unspool_space_unwind_state(target->space, &state, stacks->ips, stacks->flags, 2, NULL) < 2)
        return 0;
    /* Only CFI can tell a recursion from a record that a guess has missed. */
    bool is_recorded = chain.count > 1 && word_at(chain.words, 1) == stacks->ips[1] &&
                       stacks->flags[1] & UNSPOOL_FRAME_GUESSED;
    return is_recorded ? 0 : stacks->ips[1];
}

static enum outcome push_chain(struct stacks *stacks, struct target *target,
                               const struct sample *sample, struct chain chain)
{
    uint64_t outermost =
        push_recorded(stacks, target, chain, find_leaf_caller(stacks, target, sample, chain));
    return outermost && is_root(stacks, target, outermost) ? OUTCOME_WHOLE : OUTCOME_CHAIN_ENDS;
}

/* perf shows the newest call's destination as the leaf, which keeps a nameless function in one
 * piece. But a PLT stub or a tail call leads on from there, so a name or another file wins. */
static uint64_t lbr_leaf(struct stacks *stacks, struct target *target, uint64_t ip, uint64_t called)
{
    if (!ip || !called)
        return ip ? ip : called;
    uint32_t at_ip = symbolize(stacks->symbolizer, target, ip);
    uint32_t at_called = symbolize(stacks->symbolizer, target, called);
    const struct profile_frame *frames = stacks->profile->frames;
    bool elsewhere = frames[at_ip].mapping != frames[at_called].mapping;
    return frames[at_ip].symbol != NO_ID || elsewhere ? ip : called;
}

/* Each entry is a call in progress, newest first: the call instruction, then its destination. */
static enum outcome push_lbr(struct stacks *stacks, struct target *target,
                             const struct sample *sample, uint64_t ip)
{
    uint64_t called = sample->branch_count ? word_at(sample->branches, 1) : 0;
    uint64_t outermost = lbr_leaf(stacks, target, ip, called);
    push_user(stacks, target, outermost);
    for (size_t i = 0; i < sample->branch_count; i++) {
        uint64_t call = word_at(sample->branches, 3 * i);
        push_user(stacks, target, call);
        outermost = call ? call : outermost;
    }
    return outermost && is_root(stacks, target, outermost) ? OUTCOME_WHOLE : OUTCOME_LBR_ENDS;
}

/* Whether the kernel was asked for user frames, so that a sample without them has none. */
static bool would_show_user_frames(const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    if (attr->sample_type & PERF_SAMPLE_REGS_USER)
        return sample->abi == PERF_SAMPLE_REGS_ABI_NONE;
    for (size_t i = 1; i < sample->chain_size; i++)
        if (is_marker(word_at(sample->chain, i)))
            return false;
    return !attr->exclude_callchain_user;
}

static enum outcome push_sample(struct stacks *stacks, const struct sample *sample)
{
    if (sample->damaged)
        return OUTCOME_DAMAGED;
    if (sample->mode > PERF_RECORD_MISC_USER) {
        bool hypervisor = sample->mode == PERF_RECORD_MISC_HYPERVISOR;
        push(stacks, profile_add_label(stacks->profile, hypervisor ? "[hypervisor]" : "[guest]"));
        return OUTCOME_GUEST;
    }

    bool kernel_whole = push_kernel(stacks, sample);
    uint64_t ip = user_ip(sample);
    bool lbr = event_has_lbr_calls(sample->event);
    if (!ip && kernel_whole && !(lbr && sample->branch_count) && would_show_user_frames(sample))
        return OUTCOME_WHOLE; /* a kernel thread */

    struct target *target = tasks_target(stacks->tasks, sample, ip);
    const uint64_t needed = 1ULL << sample->machine->pc | 1ULL << sample->machine->sp;
    uint64_t type = sample->event->attr.sample_type;
    struct chain chain;
    if (sample->abi == PERF_SAMPLE_REGS_ABI_64 && (sample->user.known & needed) == needed &&
        (type & PERF_SAMPLE_STACK_USER))
        return push_snapshot(stacks, target, sample);
    if (lbr)
        return push_lbr(stacks, target, sample, ip);
    if (has_context(sample, PERF_CONTEXT_USER, &chain))
        return push_chain(stacks, target, sample, chain);
    push_user(stacks, target, ip);
    return sample->abi == PERF_SAMPLE_REGS_ABI_32 ? OUTCOME_32_BIT : OUTCOME_NO_CALL_GRAPH;
}

static void name_task(struct tasks *tasks, const struct sample *sample, struct profile_stack *stack)
{
    if (sample->damaged || !(sample->event->attr.sample_type & PERF_SAMPLE_TID))
        return;
    /* The idle task has no record of its name. */
    const char *program = sample->pid ? tasks_process(tasks, sample->pid)->program : "swapper";
    const char *thread = tasks_name(tasks, sample->tid);
    stack->program = *program ? program : NULL;
    stack->thread = *thread ? thread : NULL;
    stack->tid = (int)sample->tid;
}

void stacks_add(struct stacks *stacks, const struct sample *sample, uint32_t event)
{
    stacks->depth = 0;
    enum outcome outcome = push_sample(stacks, sample);
    if (outcome == OUTCOME_WHOLE && stacks->depth == 0)
        outcome = OUTCOME_DAMAGED;
    if (outcome != OUTCOME_WHOLE)
        push(stacks, profile_add_label(stacks->profile, INCOMPLETE_LABEL));
    stacks->outcomes[outcome]++;
    struct profile_stack stack = {.frames = stacks->frames,
                                  .depth = stacks->depth,
                                  .samples = 1,
                                  .weight = sample->damaged ? 0 : sample->period,
                                  .event = event};
    name_task(stacks->tasks, sample, &stack);
    profile_add_stack(stacks->profile, &stack);
}

void stacks_free(struct stacks *stacks)
{
    intern_free(&stacks->outermost);
    free(stacks->is_root);
}
