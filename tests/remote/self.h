/* This process as if it were another: its mappings in a space, and snapshots of its own stack. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <unspool.h>

#include "common/host.h"
#include "support/host.h"
#include "support/shadow.h"

enum { FRAMES = 256, PAGE = 4096, RIP_AND_RSP = 1 << UNSPOOL_RIP | 1 << UNSPOOL_RSP };

/* A module's text, as mmap was asked for it. */
struct text {
    uint64_t start, size, offset, bias;
    char path[PATH_MAX];
};

static inline int find_text(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct text *text = arg;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *phdr = &info->dlpi_phdr[i];
        uint64_t start = info->dlpi_addr + phdr->p_vaddr, slack = start % PAGE;
        if (phdr->p_type == PT_LOAD && text->start - start < phdr->p_memsz) {
            *text = (struct text){start - slack, (slack + phdr->p_memsz + PAGE - 1) & -PAGE,
                                  phdr->p_offset - slack, info->dlpi_addr, ""};
            return realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", text->path) != 0;
        }
    }
    return 0;
}

static inline struct text text_at(uint64_t address)
{
    struct text text = {.start = address};
    assert_true(dl_iterate_phdr(find_text, &text));
    return text;
}

static inline int map_text(unspool_space *space, const struct text *text, const char *path)
{
    return unspool_space_map_file(space, text->start, text->size, text->offset, path, NULL, 0);
}

/* The program, cmocka and libc: all that a test's stack passes through. */
static inline unspool_space *space_of_self(void)
{
    const uint64_t inside[] = {(uint64_t)find_text, (uint64_t)_cmocka_run_group_tests,
                               (uint64_t)getcontext, (uint64_t)getppid};
    unspool_space *space;
    assert_int_equal(unspool_space_new(&space), 0);
    for (size_t i = 0; i < sizeof inside / sizeof *inside; i++) {
        struct text text = text_at(inside[i]);
        assert_int_equal(map_text(space, &text, text.path), 0);
    }
    return space;
}

struct sample {
    snapshot_t snapshot;
    struct shadow truth;
    uint8_t stack[256 << 10];
};

/* Not memcpy, which ASan would stop at a red zone. */
static inline void copy_stack(void *to, uint64_t from, size_t size)
{
    copy_unseen(to, from, size);
}

extern void *__libc_stack_end;

static FRAME __attribute__((unused)) void sample_here(struct shadow *shadow, struct sample *sample)
{
    SHADOW_ENTER(shadow);
    static ucontext_t context;
    getcontext(&context);
    snapshot_t *snapshot = &sample->snapshot;
#ifdef __x86_64__
    memcpy(snapshot->regs, state_of(&context).regs, sizeof snapshot->regs);
    snapshot->known = (1 << UNSPOOL_REG_COUNT) - 1;
#else
    *snapshot = state_of(&context);
#endif
    snapshot->stack = sample->stack;
    snapshot->stack_address = snapshot->regs[HOST_SP];
    snapshot->stack_size = (uint64_t)__libc_stack_end - snapshot->stack_address;
    assert_true(snapshot->stack_size <= sizeof sample->stack);
    copy_stack(sample->stack, snapshot->stack_address, snapshot->stack_size);
    sample->truth = *shadow;
}

/* Frames of varying size, which are therefore based on rbp, between frames that are not. */
static FRAME __attribute__((unused)) void sample_below(struct shadow *shadow, struct sample *sample,
                                                       int depth);

static FRAME void sample_between(struct shadow *shadow, struct sample *sample, int depth)
{
    SHADOW_ENTER(shadow);
    sample_below(shadow, sample, depth);
}

static void sample_below(struct shadow *shadow, struct sample *sample, int depth)
{
    SHADOW_ENTER(shadow);
    void *room = __builtin_alloca(100 * depth + 1);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth)
        sample_between(shadow, sample, depth - 1);
    else
        sample_here(shadow, sample);
}

struct trace {
    uint64_t ips[FRAMES];
    uint8_t flags[FRAMES];
    int count;
    enum unspool_end end;
};

static inline struct trace trace_of_snapshot(const unspool_space *space,
                                             const struct unspool_snapshot *snapshot)
{
    struct trace trace;
    trace.count = unspool_space_unwind(space, snapshot, trace.ips, trace.flags, FRAMES, &trace.end);
    return trace;
}

static inline struct trace trace_of_state(const unspool_space *space,
                                          const struct unspool_state *state)
{
    struct trace trace;
    trace.count =
        unspool_space_unwind_state(space, state, trace.ips, trace.flags, FRAMES, &trace.end);
    return trace;
}

#define trace_of(space, from)              \
    _Generic(*(from), struct unspool_state \
             : trace_of_state, default     \
             : trace_of_snapshot)(space, from)

static inline bool is_stack_of(const struct sample *sample, const struct trace *trace)
{
    void *ips[FRAMES];
    memcpy(ips, trace->ips, sizeof ips);
    return shadow_matches(&sample->truth, ips, trace->count);
}

static inline bool unwinds_right(const unspool_space *space, const struct sample *sample)
{
    struct trace trace = trace_of(space, &sample->snapshot);
    return trace.end == UNSPOOL_END_ROOT && is_stack_of(sample, &trace);
}

static inline struct unspool_location locate(const unspool_space *space, uint64_t address)
{
    struct unspool_location location;
    assert_int_equal(unspool_space_locate(space, address, &location, sizeof location), 0);
    return location;
}

/* Tests compare these with pointers that may be null. */
#define assert_text_equal(text, expected) assert_string_equal((text) ? (text) : "(null)", expected)
