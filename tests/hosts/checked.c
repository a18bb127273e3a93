/* A sound program that uses every result. A checker that watches it must report nothing. */
#include "harm/harm.h"
#include "jit/generate.h"
#include "support/probe.h"

enum { THREADS = 4, COROUTINE_BYTES = 32 << 10 };

static unspool_space *kept;

static void use_text(const char *text)
{
    must(text && snprintf(NULL, 0, "%s", text) > 0);
}

static int use_source(void *unused, const struct unspool_source *source)
{
    (void)unused;
    use_text(source->module);
    use_text(source->name);
    use_text(source->file);
    return !source->line;
}

static FRAME void use_results(void)
{
    void *ips[FRAMES_MAX];
    uint8_t flags[FRAMES_MAX];
    enum unspool_end end;
    int count = unspool_trace(NULL, 0, ips, flags, FRAMES_MAX, &end);
    must(count > 2 && ips[count - 1] && !flags[1] && end == UNSPOOL_END_ROOT);
    must(unspool_lookup(ips[0], use_source, NULL) > 0);

    unw_context_t context;
    unw_cursor_t cursor;
    unw_proc_info_t info;
    unw_word_t offset, sp;
    char name[64];
    must(!unw_getcontext(&context) && !unw_init_local(&cursor, &context));
    must(!unw_get_proc_name(&cursor, name, sizeof name, &offset) && offset);
    must(!strcmp(name, "use_results"));
    must(!unw_get_proc_info(&cursor, &info) && info.start_ip == (unw_word_t)use_results);
    must(!unw_get_reg(&cursor, UNW_REG_SP, &sp) && sp);
}

/* Each frame has words that are never written, where an earlier trace had return addresses. */
static FRAME void descend(struct shadow *shadow, int levels, int bytes)
{
    SHADOW_ENTER(shadow);
    __asm__ volatile("" : : "g"((uintptr_t)__builtin_alloca(bytes)));
    if (levels)
        descend(shadow, levels - 1, bytes);
    else
        probe(shadow);
}

static FRAME void *trace_locally(void *unused)
{
    struct shadow shadow = {0};
    for (int i = 0; i < 4; i++)
        descend(&shadow, 20 - 5 * i, 16 + 700 * i);
    use_results();
    return unused;
}

static FRAME void land(void *shadow, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, shadow, return_address);
    SHADOW_ENTER(shadow);
    probe(shadow);
}

static void *trace_generated(void *unused)
{
    struct shadow shadow = {0};
    struct generated *function = generated_map(1);
    generate(function, 32);
    unw_dyn_info_t info = {.format = UNW_INFO_FORMAT_REMOTE_TABLE};
    int32_t table[] = {0, (int32_t)offsetof(struct generated, frames.fde)};
    info.start_ip = info.u.rti.segbase = (unw_word_t)function;
    info.end_ip = info.start_ip + GENERATED_CODE_BYTES;
    info.u.rti.table_data = (unw_word_t)table;
    info.u.rti.table_len = 1;
    for (int i = 0; i < 10; i++) {
        must(unspool_jit_add(&function->frames, sizeof function->frames) == 0);
        _U_dyn_register(&info);
        ((generated_fn *)function->code)(&shadow, land);
        _U_dyn_cancel(&info);
        must(unspool_jit_remove(&function->frames) == 0);
    }
    return unused;
}

static void *locate(void *name)
{
    struct unspool_location location;
    uint64_t address = (uint64_t)dlsym(RTLD_DEFAULT, name), ips[2];
    must(unspool_space_locate(kept, address, &location, sizeof location) == 0);
    must(!location.error &&
         (!location.build_id_size || memchr(location.build_id, *location.build_id, 1)));
    use_text(location.module);
    use_text(location.symbol);

    must(unspool_space_lookup(kept, (uint64_t)use_results, use_source, NULL) > 0);

    uint64_t stack[2] = {address + 1, 0};
    struct unspool_snapshot snapshot = {.known = 1 << UNSPOOL_RIP | 1 << UNSPOOL_RSP,
                                        .regs = {[UNSPOOL_RIP] = address, [UNSPOOL_RSP] = PAGE},
                                        .stack = stack,
                                        .stack_size = sizeof stack,
                                        .stack_address = PAGE};
    enum unspool_end end;
    must(unspool_space_unwind(kept, &snapshot, ips, NULL, 2, &end) == 2);
    must(ips[1] == address + 1 && end);
    return NULL;
}

static void in_threads(void *(*body)(void *))
{
    static char *names[THREADS] = {"getppid", "_dl_debug_state", "unspool_flush", "_Ux86_64_step"};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(body, names[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* So near the end of its block that looking ahead would leave it. */
static FRAME void in_coroutine(void)
{
    static void *ips[FRAMES_MAX];
    for (volatile int i = 0; i < 4; i++)
        must(unspool_backtrace(ips, FRAMES_MAX) == 2);
}

/* The sanitizers must be told of coroutines, so only an argument asks for one. */
int main(int argc, char **argv)
{
    (void)argv;
    trace_locally(NULL);
    in_threads(trace_locally);
    in_threads(trace_generated);
    for (int i = 0; i < (argc > 1 ? 1 : 10); i++) {
        unspool_space *space;
        must(unspool_space_open_pid(getpid(), &space) == 0 && space);
        kept = space;
        in_threads(locate);
        unspool_space_free(space);
        unspool_set_memory_limit(unspool_set_memory_limit(0));
    }
    if (argc > 1) {
        char *stack = aligned_alloc(PAGE, COROUTINE_BYTES + PAGE / 2);
        run_on(stack, COROUTINE_BYTES + PAGE / 2, in_coroutine);
        free(stack);
    }
    return probe_verdict();
}
