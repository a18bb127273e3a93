/* A seeded random walk through a call graph, on several stacks, each with its shadow. */
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#define SHADOW_MAX 2048
#include "support/shadow.h"

enum { GRAPH_STACKS = 4 }; /* the thread's own, and coroutines */

/* The name of a note that holds an interrupted instruction, not a return address. */
extern const char graph_interrupted[];

struct graph_stack {
    struct graph *graph;
    struct shadow shadow;
    const ucontext_t *signal; /* the innermost one being handled, or null */
    int signal_depth;         /* of the shadow, with the interrupted instruction on top */

    ucontext_t context;
    jmp_buf *catcher;
    int goal; /* the depth around which the walk wanders */
};

struct graph {
    /* Set by the caller. `observe` is called `observations` times, as a FRAME function is. */
    uint64_t random;
    long observations;
    void (*observe)(struct graph_stack *stack);

    /* What the walk has been through. */
    long longjmps, switches, signals;

    struct graph_stack stacks[GRAPH_STACKS];
    struct graph_stack *current, *on_signal_stack;
};

/* The shadows hold every frame up to the root. Any number of threads may each walk a graph. */
void graph_walk(struct graph *graph);
