#include "graph.h"

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/compiler.h"
#include "common/sys.h"
#include "support/host.h"
#include "support/libgcc.h"
#include "support/random.h"

/* Large frames are kept to the outer levels, so that the deepest walk fits in a stack. */
enum { LARGE_FRAME = 70000, STACK_BYTES = 8 << 20, LARGE_DEPTH_MAX = 40 };

/* ASan would change the frames, and cannot follow a longjmp on a coroutine's stack. */
#define NODE static FRAME __attribute__((no_sanitize_address))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

typedef void node(struct graph_stack *stack);
typedef void landing(struct graph_stack *stack, uintptr_t return_address);

const char graph_interrupted[] = "a signal";
static __thread struct graph *this_graph;

static node *next_move(struct graph_stack *stack);

/* Every callee is called from the one site, so that different paths leave equal words behind. */
#define ROAM(stack)                               \
    for (node * next; (next = next_move(stack));) \
    next(stack)

/* Twins have equal frames: whatever they call is at the same rsp, under another caller. */
#define FIXED_NODE(name, size)                \
    NODE void name(struct graph_stack *stack) \
    {                                         \
        SHADOW_ENTER(&stack->shadow);         \
        char bytes[size];                     \
        KEEP(bytes);                          \
        ROAM(stack);                          \
    }
FIXED_NODE(small, 8)
FIXED_NODE(small_twin, 8)
FIXED_NODE(medium, 56)
FIXED_NODE(medium_twin, 56)
FIXED_NODE(wide, 200)
FIXED_NODE(large, LARGE_FRAME)

/* The gap is never written, so the return addresses of earlier calls stay in it. */
NODE void elastic(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    KEEP(alloca(1 + 16 * random_below(&stack->graph->random, 12)));
    ROAM(stack);
}

/* Goes down to a round address. Its callees look the same from any depth, and only rbp tells. */
NODE void levelling(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    KEEP(alloca(1 + (uintptr_t)__builtin_frame_address(0) % 512));
    ROAM(stack);
}

NODE void realigned(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    _Alignas(128) char bytes[16];
    KEEP(bytes);
    KEEP(alloca(1 + 16 * random_below(&stack->graph->random, 2)));
    ROAM(stack);
}

void frame_fp_saved_near(struct graph_stack *, landing *);
void frame_fp_saved_far(struct graph_stack *, landing *);
void frame_on_other(struct graph_stack *, landing *);
void frame_indirect(struct graph_stack *, landing *);
void frame_fp_in_other(struct graph_stack *, landing *);

NODE void from_assembly(struct graph_stack *stack, uintptr_t return_address)
{
    SHADOW_SCOPE(assembly, &stack->shadow, return_address);
    SHADOW_ENTER(&stack->shadow);
    ROAM(stack);
}

NODE void hand_written(struct graph_stack *stack)
{
    static void (*const frames[])(struct graph_stack *, landing *) = {
        frame_fp_saved_near, frame_fp_saved_near, frame_fp_saved_far,
        frame_on_other,      frame_indirect,      frame_fp_in_other};
    SHADOW_ENTER(&stack->shadow);
    frames[random_below(&stack->graph->random, COUNT_OF(frames))](stack, from_assembly);
}

NODE void catching(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    jmp_buf here, *volatile outer = stack->catcher;
    const ucontext_t *volatile signal = stack->signal;
    volatile int depth = stack->shadow.depth, signal_depth = stack->signal_depth;
    volatile bool was_on_signal_stack = stack->graph->on_signal_stack == stack;
    if (_setjmp(here)) {
        stack->shadow.depth = depth;
        stack->signal = signal;
        stack->signal_depth = signal_depth;
        if (!was_on_signal_stack && stack->graph->on_signal_stack == stack)
            stack->graph->on_signal_stack = NULL;
    }
    stack->catcher = &here;
    ROAM(stack);
    stack->catcher = outer;
}

NODE void throwing(struct graph_stack *stack)
{
    if (!stack->catcher)
        return;
    stack->graph->longjmps++;
    _longjmp(*stack->catcher, 1);
}

static void switch_to(struct graph_stack *from, struct graph_stack *to)
{
    from->graph->current = to;
    if (to != from && swapcontext(&from->context, &to->context) != 0)
        abort();
}

NODE void switching(struct graph_stack *stack)
{
    struct graph *graph = stack->graph;
    graph->switches++;
    switch_to(stack, &graph->stacks[random_below(&graph->random, GRAPH_STACKS)]);
}

NODE void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct graph_stack *stack = this_graph->current;
    const ucontext_t *outer = stack->signal;
    int outer_depth = stack->signal_depth;
    stack->signal = context;
    shadow_push(&stack->shadow, CONTEXT_PC(stack->signal), graph_interrupted);
    stack->signal_depth = stack->shadow.depth;
    {
        SHADOW_ENTER(&stack->shadow);
        ROAM(stack);
    }
    shadow_pop(&stack->shadow);
    stack->signal = outer;
    stack->signal_depth = outer_depth;
}

/* The system call is made here, so that no frame of libc's comes between. */
NODE void signalling(struct graph_stack *stack)
{
    SHADOW_ENTER(&stack->shadow);
    struct graph *graph = stack->graph;
    bool changes_stack = !graph->on_signal_stack && random_below(&graph->random, 2);
    if (changes_stack)
        graph->on_signal_stack = stack;
    graph->signals++;
    bare_syscall(SYS_tkill, sys_gettid(), changes_stack ? SIGUSR2 : SIGUSR1, 0, 0);
    if (changes_stack)
        graph->on_signal_stack = NULL;
}

static node *choose_callee(struct graph_stack *stack)
{
    static node *const common[] = {small,   small_twin, medium,    medium_twin, wide,
                                   elastic, elastic,    levelling, levelling};
    static node *const rare[] = {realigned, realigned, hand_written, hand_written, catching};
    uint64_t *random = &stack->graph->random;
    uint32_t draw = random_below(random, 1000);
    if (draw < 900)
        return common[draw % COUNT_OF(common)];
    if (draw < 990)
        return rare[draw % COUNT_OF(rare)];
    if (draw < 993)
        return stack->shadow.depth < LARGE_DEPTH_MAX ? large : wide;
    if (draw < 996)
        return signalling;
    /* A deep dive would never arrive if it could be thrown out. */
    return draw < 998 || stack->goal > LARGE_DEPTH_MAX ? switching : throwing;
}

/* Null means return. */
static node *next_move(struct graph_stack *stack)
{
    struct graph *graph = stack->graph;
    if (graph->observations <= 0 || stack->shadow.depth > SHADOW_MAX - 8)
        return NULL;
    bool is_deep = stack->goal > LARGE_DEPTH_MAX;
    if (!random_below(&graph->random, is_deep ? 4000 : 200)) {
        bool dives = !random_below(&graph->random, 100);
        stack->goal =
            (int)random_below(&graph->random, dives ? SHADOW_MAX * 3 / 4 : LARGE_DEPTH_MAX);
    }
    uint32_t draw = random_below(&graph->random, 100);
    if (draw < 30) {
        graph->observations--;
        return graph->observe;
    }
    return draw < (stack->shadow.depth < stack->goal ? 85 : 55) ? choose_callee(stack) : NULL;
}

NODE void coroutine(void)
{
    struct graph_stack *stack = this_graph->current;
    SHADOW_ENTER(&stack->shadow);
    while (stack->graph->observations > 0)
        ROAM(stack);
    switch_to(stack, &stack->graph->stacks[0]);
}

static stack_t map_stack(void)
{
    stack_t stack = {.ss_sp = sys_map(STACK_BYTES), .ss_size = STACK_BYTES};
    if (!stack.ss_sp)
        abort();
    return stack;
}

static void prepare(struct graph_stack *stack, stack_t memory)
{
    getcontext(&stack->context);
    stack->context.uc_stack = memory;
    makecontext(&stack->context, coroutine, 0);
}

FRAME __attribute__((no_sanitize_address)) void graph_walk(struct graph *graph)
{
    struct graph_stack *own = &graph->stacks[0];
    stack_t memory[GRAPH_STACKS], former; /* memory[0] is for signals */
    for (int i = 0; i < GRAPH_STACKS; i++) {
        graph->stacks[i].graph = graph;
        memory[i] = map_stack();
        if (i)
            prepare(&graph->stacks[i], memory[i]);
    }
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGUSR1, &action, NULL);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR2, &action, NULL);
    sigaltstack(&memory[0], &former);
    this_graph = graph;
    graph->current = own;

    void *callers[64];
    for (int i = libgcc_backtrace(callers, COUNT_OF(callers)); --i > 0;)
        shadow_push(&own->shadow, (uintptr_t)callers[i], "a caller of the walk");
    while (graph->observations > 0)
        ROAM(own);

    sigaltstack(&former, NULL);
    for (int i = 0; i < GRAPH_STACKS; i++)
        sys_unmap(memory[i].ss_sp, STACK_BYTES);
}
