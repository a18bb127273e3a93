/* Running code is registered again. Every trace through it must be whole, and none guessed. */
#include "jit/generate.h"
#include "races.h"

enum { FRAME_BYTES = 16, SAVES_RAX = 0x80 };

/* The second function runs. `wide` covers the first as well, and `unrelated` the third. */
static struct generated *functions;
static struct generated_frames *equal, *wide, *unrelated;
static struct shadow shadow;
static bool is_stepped, is_wrong, is_general;
static int earlier_traces;

/* One rule for the whole range: it is right at the call. A saved rax fits no shape. */
static void describe(struct generated_frames *frames, int first, int last, unsigned frame)
{
    uintptr_t start = (uintptr_t)functions[first].code;
    generate_cie(&frames->cie);
    generate_fde(&frames->fde, &frames->cie, start,
                 (uintptr_t)functions[last].code + GENERATED_CODE_BYTES - start, frame);
    const uint8_t program[sizeof frames->fde.program] = {
        0x0e, frame + 16, 0x86, 2, is_general ? SAVES_RAX : 0, is_general ? 3 : 0};
    memcpy(frames->fde.program, program, sizeof program);
}

static void add(const struct generated_frames *frames)
{
    must(unspool_jit_add(frames, sizeof *frames) == 0);
}

static FRAME void land(void *notes, uintptr_t return_address)
{
    SHADOW_SCOPE(outer, (struct shadow *)notes, return_address);
    SHADOW_ENTER((struct shadow *)notes);
    void *ips[FRAMES_MAX];
    uint8_t flags[FRAMES_MAX] = {0};
    volatile int count = 0;
    INTERLEAVED_IF(is_stepped, count = unspool_trace(NULL, 0, ips, flags, FRAMES_MAX, NULL));
    is_wrong |= !interleaving.was_left && (!shadow_matches(notes, ips, count) || flags[2]);
}

static FRAME void run(void)
{
    SHADOW_ENTER(&shadow);
    ((generated_fn *)functions[1].code)(&shadow, land);
}

static void start(void)
{
    functions = generated_map(6);
    equal = &functions[3].frames;
    wide = &functions[4].frames;
    unrelated = &functions[5].frames;
    for (int i = 0; i < 2; i++) {
        generate(&functions[i], FRAME_BYTES);
        describe(&functions[i].frames, i, i, FRAME_BYTES);
    }
    describe(equal, 1, 1, FRAME_BYTES);
    describe(wide, 0, 1, FRAME_BYTES);
    describe(unrelated, 2, 2, 4 * FRAME_BYTES);
    add(&functions[0].frames);
    add(&functions[1].frames);
}

static bool tracing(void)
{
    start();
    void *ips[FRAMES_MAX];
    unspool_backtrace(ips, FRAMES_MAX);
    for (volatile int i = -earlier_traces; i < 3; i++) {
        is_stepped = i == 0;
        run();
    }
    return !is_wrong;
}

/* The unrelated function gets the bytes that the old FDE gives up. */
static void replace(void)
{
    add(equal);
    add(unrelated);
}

static void (*change)(void);

static bool changing(void)
{
    start();
    INTERLEAVED(change());
    run();
    return !is_wrong;
}

static void widen(void)
{
    add(wide);
}

static void remove_neighbour(void)
{
    must(unspool_jit_remove(&functions[0].frames) == 0);
}

/* While the function is not registered, its traces may end early. */
static void run_regardless(void)
{
    run();
    is_wrong = false;
}

static bool removing(void)
{
    start();
    run();
    run();
    INTERLEAVED(unspool_jit_remove(&functions[1].frames));
    generate(&functions[1], 3 * FRAME_BYTES);
    add(&functions[1].frames);
    run();
    return !is_wrong;
}

/* With a frame pointer it is guessed until then, and that guess is cached. */
static bool announcing(void)
{
    /* mov %rsi, %rax; mov (%rsp), %rsi; push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; ret */
    static const char code[] = "\x48\x89\xf0\x48\x8b\x34\x24\x55\x48\x89\xe5\xff\xd0\x5d\xc3";
    start();
    must(unspool_jit_remove(&functions[1].frames) == 0);
    memcpy(functions[1].code, code, sizeof code);
    describe(&functions[1].frames, 1, 1, 0);
    for (int i = 0; i < 5; i++)
        run_regardless();
    INTERLEAVED(add(&functions[1].frames));
    run();
    return !is_wrong;
}

int main(void)
{
    interleaving.visits_max = 1;
    bool is_right = interleave("a first trace, against a replacement", tracing, replace);
    interleaving.visits_max = 2;
    earlier_traces = 3;
    is_right &= interleave("a warm trace, against a replacement", tracing, replace);
    is_general = true;
    is_right &= interleave("an interpreted frame, against a replacement", tracing, replace);
    is_general = false;

    change = replace;
    is_right &= interleave("a replacement, against a trace", changing, run);
    change = widen;
    is_right &= interleave("one FDE in place of two, against a trace", changing, run);
    change = remove_neighbour;
    is_right &= interleave("a removal, against a trace", changing, run);
    interleaving.is_sparse = true;
    is_right &= interleave("its removal, against a trace", removing, run_regardless);
    is_right &= interleave("its first registration, against a trace", announcing, run_regardless);
    return !is_right;
}
