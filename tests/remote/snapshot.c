/* Walks over snapshots, with and without a reader. */
#include <signal.h>

#include "remote/self.h"

static unspool_space *space;
static struct sample sample;
static struct trace whole;

static int set_up(void **state)
{
    (void)state;
    struct shadow shadow = {0};
    space = space_of_self();
    sample_below(&shadow, &sample, 20);
    whole = trace_of(space, &sample.snapshot);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    unspool_space_free(space);
    return 0;
}

static void follows_the_shadow_stack(void **state)
{
    (void)state;
    assert_true(unwinds_right(space, &sample));
    assert_int_equal(whole.end, UNSPOOL_END_ROOT);
    assert_int_equal(whole.ips[0], sample.snapshot.regs[UNSPOOL_RIP]);
    for (int i = 0; i < whole.count; i++)
        assert_int_equal(whole.flags[i], i ? 0 : UNSPOOL_FRAME_EXACT);
    for (int i = 0; i < sample.truth.depth; i++)
        assert_text_equal(locate(space, whole.ips[i] - 1).symbol,
                          sample.truth.notes[sample.truth.depth - 1 - i].name);
    assert_text_equal(locate(space, whole.ips[whole.count - 1] - 1).symbol, "_start");
}

static void short_copy_gives_what_it_holds(void **state)
{
    (void)state;
    struct unspool_snapshot cut = sample.snapshot;
    int before = 1;
    for (cut.stack_size = 0; before < whole.count; cut.stack_size += 7) {
        /* A block of the exact size, so that ASan sees a read past its end. */
        void *copy = malloc(cut.stack_size + !cut.stack_size);
        cut.stack = memcpy(copy, sample.stack, cut.stack_size);
        struct trace trace = trace_of(space, &cut);
        free(copy);
        assert_in_range(trace.count, before, before + 1);
        assert_memory_equal(trace.ips, whole.ips, trace.count * sizeof *trace.ips);
        assert_int_equal(trace.end,
                         trace.count < whole.count ? UNSPOOL_END_SNAPSHOT : UNSPOOL_END_ROOT);
        if (trace.count > before) /* as soon as the return address is in the copy */
            assert_non_null(memmem(sample.stack + cut.stack_size - (cut.stack_size < 14 ? 8 : 14),
                                   14, &trace.ips[before], 8));
        before = trace.count;
    }
}

static void buffers_of_every_size(void **state)
{
    (void)state;
    for (int max = 0; max <= whole.count; max++) {
        struct trace trace = {0};
        assert_int_equal(
            unspool_space_unwind(space, &sample.snapshot, trace.ips, NULL, max, &trace.end), max);
        assert_int_equal(trace.end, max < whole.count ? UNSPOOL_END_FULL : UNSPOOL_END_ROOT);
        assert_memory_equal(trace.ips, whole.ips, max * sizeof *trace.ips);
        assert_int_equal(trace.ips[max], 0);
    }
}

static void wrong_arguments(void **state)
{
    (void)state;
    struct unspool_snapshot no_rsp = sample.snapshot, no_stack = sample.snapshot;
    no_rsp.known &= ~(1U << UNSPOOL_RSP);
    no_stack.stack = NULL;
    struct trace traces[] = {trace_of(space, &no_rsp), trace_of(space, &no_stack),
                             trace_of(NULL, &sample.snapshot), trace_of(space, NULL)};
    for (size_t i = 0; i < sizeof traces / sizeof *traces; i++) {
        assert_int_equal(traces[i].count, 0);
        assert_int_equal(traces[i].end, UNSPOOL_END_INVALID);
    }
}

/* `on_rbx` calls `next(a, b, c)` from a frame whose CFA is based on rbx, which no shape describes.
 * `framed` is never run: its labels are places for made-up snapshots. */
void on_rbx(struct shadow *shadow, struct sample *into, int depth,
            void (*next)(struct shadow *, struct sample *, int));
extern const char framed[], framed_body[], framed_popped[], outermost_return[];
__asm__(".pushsection .text\n"
        "on_rbx: .cfi_startproc\n"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
        "sub $64, %rsp; call *%rcx; mov %rbx, %rsp\n"
        "pop %rbx; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc\n"

        "framed: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "call framed\n"
        "framed_body: pop %rbp; .cfi_def_cfa %rsp, 8\n"
        "framed_popped: ret; .cfi_endproc\n"

        ".cfi_startproc; .cfi_undefined %rip\n"
        "call framed\n"
        "outermost_return: hlt; .cfi_endproc\n"
        ".popsection");

enum { MADE_UP_SP = 0x70000000 };

/* `framed` at `pc`, where rsp points at its return address, called by itself. */
static struct unspool_snapshot made_up(const char *pc)
{
    static const uint64_t words[] = {(uint64_t)framed_body, 1, 2, 0, (uint64_t)outermost_return};
    return (struct unspool_snapshot){.regs = {[UNSPOOL_RIP] = (uint64_t)pc,
                                              [UNSPOOL_RSP] = MADE_UP_SP,
                                              [UNSPOOL_RBP] = MADE_UP_SP + 24},
                                     .known = RIP_AND_RSP | 1 << UNSPOOL_RBP,
                                     .stack = words,
                                     .stack_size = sizeof words,
                                     .stack_address = MADE_UP_SP};
}

static void assert_made_up_stack(const unspool_space *in, const char *pc)
{
    struct unspool_snapshot snapshot = made_up(pc);
    struct trace trace = trace_of(in, &snapshot);
    const uint64_t expected[] = {(uint64_t)pc, (uint64_t)framed_body, (uint64_t)outermost_return};
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_int_equal(trace.count, 3);
    assert_memory_equal(trace.ips, expected, sizeof expected);
}

static void first_address_is_exact(void **state)
{
    (void)state;
    assert_made_up_stack(space, framed);
}

static size_t read_rubbish(void *arg, uint64_t address, void *buffer, size_t size)
{
    (void)arg, (void)address;
    memset(buffer, 0x55, size);
    return size;
}

static unspool_space *with_reader(unspool_read_fn *read, void *arg)
{
    unspool_space *copy;
    assert_int_equal(unspool_space_copy(space, &copy), 0);
    unspool_space_set_reader(copy, read, arg);
    return copy;
}

static void epilogue_points_below_the_copy(void **state)
{
    (void)state;
    assert_made_up_stack(space, framed_popped);
    /* A live thread has reused that slot by now. */
    unspool_space *live = with_reader(read_rubbish, NULL);
    assert_made_up_stack(live, framed_popped);
    unspool_space_free(live);
}

static void unknown_register_is_not_invented(void **state)
{
    (void)state;
    struct unspool_snapshot snapshot = made_up(framed);
    snapshot.known = RIP_AND_RSP;
    struct trace trace = trace_of(space, &snapshot);
    assert_int_equal(trace.count, 2);
    assert_int_equal(trace.end, UNSPOOL_END_NO_REGISTER);
}

static void generated_code_follows_frame_pointers(void **state)
{
    (void)state;
    enum { GENERATED = 0x60000000 };
    const uint64_t words[] = {GENERATED + 16, 1, 0, (uint64_t)outermost_return};
    struct unspool_snapshot snapshot = made_up(framed);
    snapshot.stack = words;
    snapshot.stack_size = sizeof words;
    snapshot.regs[UNSPOOL_RBP] = MADE_UP_SP + 16;
    unspool_space *copy = with_reader(NULL, NULL);
    assert_int_equal(trace_of(copy, &snapshot).end, UNSPOOL_END_BAD_ADDRESS);

    assert_int_equal(unspool_space_map_file(copy, GENERATED, PAGE, 0, NULL, NULL, 0), 0);
    struct trace trace = trace_of(copy, &snapshot);
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_int_equal(trace.count, 3);
    assert_int_equal(trace.flags[2], UNSPOOL_FRAME_GUESSED);
    assert_null(locate(copy, GENERATED).module);
    unspool_space_free(copy);
}

struct reads {
    const struct sample *from;
    size_t most; /* a larger request gets nothing */
    int calls;
};

static size_t read_sample(void *arg, uint64_t address, void *buffer, size_t size)
{
    struct reads *reads = arg;
    const struct unspool_snapshot *all = &reads->from->snapshot;
    uint64_t offset = address - all->stack_address;
    reads->calls++;
    if (offset >= all->stack_size || size > reads->most)
        return 0;
    size = size < all->stack_size - offset ? size : all->stack_size - offset;
    memcpy(buffer, reads->from->stack + offset, size);
    return size;
}

/* Returns how often the reader was called. */
static int assert_read_right(const struct sample *from, size_t copied, size_t most)
{
    struct reads reads = {from, most, 0};
    unspool_space *reading = with_reader(read_sample, &reads);
    struct unspool_snapshot snapshot = from->snapshot;
    snapshot.stack_size = copied;
    struct trace trace = trace_of(reading, &snapshot);
    unspool_space_free(reading);
    assert_int_equal(trace.end, UNSPOOL_END_ROOT);
    assert_true(is_stack_of(from, &trace));
    return reads.calls;
}

static void reader_supplies_the_rest(void **state)
{
    (void)state;
    for (size_t copied = 0; copied < 3000; copied += 13) {
        assert_in_range(assert_read_right(&sample, copied, SIZE_MAX), 1, whole.count / 3);
        assert_read_right(&sample, copied, 8);
    }
    assert_int_equal(assert_read_right(&sample, sample.snapshot.stack_size, SIZE_MAX), 0);

    struct reads nothing = {&sample, 0, 0};
    unspool_space *failing = with_reader(read_sample, &nothing);
    struct unspool_snapshot empty = sample.snapshot;
    empty.stack_size = 0;
    assert_int_equal(trace_of(failing, &empty).end, UNSPOOL_END_UNREADABLE);
    unspool_space_set_reader(failing, NULL, NULL);
    assert_int_equal(trace_of(failing, &empty).end, UNSPOOL_END_SNAPSHOT);
    unspool_space_free(failing);
}

/* rbx is found by walking the frames below once more, after the reader has moved far on. */
static void reader_serves_a_second_pass(void **state)
{
    (void)state;
    static struct sample deep;
    struct shadow shadow = {0};
    on_rbx(&shadow, &deep, 25, sample_below);
    for (int round = 0; round < 2; round++)
        assert_read_right(&deep, 0, SIZE_MAX);
}

static struct shadow interrupted;
static struct sample in_handler;

static void on_signal(int number)
{
    (void)number;
    sample_below(&interrupted, &in_handler, 1);
}

static FRAME void raise_signal(void)
{
    struct shadow *shadow = &interrupted;
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    raise(SIGUSR1);
}

static void crosses_a_signal_frame(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise_signal();
    unspool_space *self;
    assert_int_equal(unspool_space_open_pid(getpid(), &self), 0);
    assert_true(unwinds_right(self, &in_handler));
    struct trace trace = trace_of(self, &in_handler.snapshot);
    int exact = 0;
    for (int i = 1; i < trace.count; i++)
        exact += trace.flags[i] == UNSPOOL_FRAME_EXACT;
    assert_int_equal(exact, 1);
    unspool_space_free(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_shadow_stack),
        cmocka_unit_test(short_copy_gives_what_it_holds),
        cmocka_unit_test(buffers_of_every_size),
        cmocka_unit_test(wrong_arguments),
        cmocka_unit_test(first_address_is_exact),
        cmocka_unit_test(epilogue_points_below_the_copy),
        cmocka_unit_test(unknown_register_is_not_invented),
        cmocka_unit_test(generated_code_follows_frame_pointers),
        cmocka_unit_test(reader_supplies_the_rest),
        cmocka_unit_test(reader_serves_a_second_pass),
        cmocka_unit_test(crosses_a_signal_frame),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
