#include "local.h"
#include "unspool.h"
#include "unw.h"

#include <dlfcn.h>
#include <errno.h>
#include <ucontext.h>

backtrace_fn *local_columns[JOB_COLUMNS];
struct id_calls local_id_calls[JOB_COLUMNS];

struct cursor_calls {
    int (*getcontext)(ucontext_t *context);
    int (*init_local)(struct unw_cursor *cursor, ucontext_t *context);
    unw_step_fn *step;
    unw_get_reg_fn *get_reg;
};

static struct cursor_calls cursor_calls[JOB_COLUMNS];
static __typeof__(unspool_trace) *trace_with_flags;
static int current; /* the column that is walking; only a single-threaded check changes it */

static int walk_by_steps(void **ips, int max)
{
    const struct cursor_calls *unw = &cursor_calls[current];
    ucontext_t context;
    struct unw_cursor cursor;
    unw->getcontext(&context);
    if (unw->init_local(&cursor, &context))
        return 0;
    int depth = 0;
    uint64_t ip;
    while (depth < max && unw->step(&cursor) > 0 && !unw->get_reg(&cursor, UNW_IP, &ip))
        ips[depth++] = (void *)ip;
    return depth;
}

/* The floor: it trusts every link, and needs a null one at the end. */
static int walk_by_frame_pointers(void **ips, int max)
{
    int depth = 0;
    for (void **frame = __builtin_frame_address(0); frame && depth < max; frame = frame[0])
        ips[depth++] = frame[1];
    return depth;
}

/* In a real program a link may be anything. Only the first thread's stack has a known top. */
static int walk_by_bounded_frame_pointers(void **ips, int max)
{
    enum { STACK_BYTES_MAX = 1 << 28 };
    void **frame = __builtin_frame_address(0), **top = (void **)program_invocation_name - 2;
    int depth = 0;
    if ((uintptr_t)top - (uintptr_t)frame > STACK_BYTES_MAX)
        job_fail("a twin must have one thread");
    for (void **inner = NULL; frame > inner && frame < top && depth < max; frame = inner[0])
        ips[depth++] = (inner = frame)[1];
    return depth;
}

static backtrace_fn *load_unspool(const char *library)
{
    backtrace_fn *walk = job_symbol(library, "unspool_backtrace");
    int (*prepare)(void) =
        job->prepared ? dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), "unspool_prepare") : NULL;
    if (prepare && prepare())
        job_fail("unspool_prepare failed");
    return walk;
}

/* For the check: the frames of an id, which must be the one that those frames had before. */
static int walk_by_id(void **ips, int max)
{
    static int32_t ids[JOB_COLUMNS][UNSPOOL_STACK_IDS];
    const struct id_calls *calls = &local_id_calls[current];
    int32_t id = calls->id(NULL, 1, max);
    int depth = calls->frames(id, ips, NULL, max, NULL);
    if (depth < 0)
        job_fail("a stack got no id");
    int32_t *former = &ids[current][interned_id(ips, depth) % UNSPOOL_STACK_IDS];
    if (*former && *former != id)
        job_fail("a stack got two ids");
    *former = id;
    return depth;
}

static backtrace_fn *load_column(const struct column *column, struct cursor_calls *unw)
{
    switch (column->method) {
    case METHOD_UNSPOOL:
        return load_unspool(column->library);
    case METHOD_UNW_BACKTRACE:
        return job_symbol(column->library, "unw_backtrace");
    case METHOD_GLIBC:
        return job_symbol(column->library, "backtrace");
    case METHOD_FRAME_POINTERS:
        return job->trigger ? walk_by_bounded_frame_pointers : walk_by_frame_pointers;
    case METHOD_UNW_STEP:
        unw->getcontext = job_symbol(column->library, "_Ux86_64_getcontext");
        unw->init_local = job_symbol(column->library, "_ULx86_64_init_local");
        unw->step = job_symbol(column->library, "_ULx86_64_step");
        unw->get_reg = job_symbol(column->library, "_ULx86_64_get_reg");
        return walk_by_steps;
    default:
        job_fail("%s cannot walk its own stack", column->name);
    }
}

void local_load(void)
{
    for (int i = 0; i < job->column_count; i++) {
        const struct column *column = &job->columns[i];
        local_columns[i] = load_column(column, &cursor_calls[i]);
        if (!job->interned || column->method != METHOD_UNSPOOL)
            continue;
        void *library = dlopen(column->library, RTLD_LAZY | RTLD_NOLOAD);
        local_id_calls[i] = (struct id_calls){dlsym(library, "unspool_stack_id"),
                                              dlsym(library, "unspool_stack_frames")};
        if (local_id_calls[i].id)
            local_columns[i] = walk_by_id;
    }
    if (job->pass == PASS_CHECK && job->trigger == TRIGGER_SIGPROF)
        trace_with_flags = job_symbol(job->columns->library, "unspool_trace");
}

static bool needs_a_guess(int max)
{
    void *ips[max];
    uint8_t flags[max];
    return trace_with_flags &&
           job_any_guessed(flags, trace_with_flags(NULL, 0, ips, flags, max, NULL));
}

void local_check(void **ips, int max)
{
    /* Asking for this frame's address gives it the link that a frame-pointer walk needs. */
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    int depths[JOB_COLUMNS] = {0};
    /* Volatile keeps this one call instruction, so that the first frames are equal too. */
    for (volatile int i = 0; i < job->column_count; i++) {
        if (job->columns[i].method == METHOD_UNW_STEP || job->interned)
            current = i;
        depths[i] = local_columns[i](ips + i * max, max);
    }
    job_compare(ips, max, depths, needs_a_guess(max));
}
