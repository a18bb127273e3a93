/* Functions that call one another as a plan says, to build any stack. See sites.inc. */
#ifndef BENCH_SITES_H
#define BENCH_SITES_H

#include <stdint.h>

/* A function is given its own step, and calls the next step's from its call site number `site`.
 * The plan ends with a function written in C, for which `site` is an argument. */
struct step {
    void (*function)(const struct step *step);
    uintptr_t site;
};

struct site_table {
    uint32_t functions;
    uint32_t sites_each;
    int32_t trap;      /* the offset, from here, of a function that raises SIGTRAP */
    int32_t offsets[]; /* of each function, from its entry here */
};

extern const struct site_table sites_plain, sites_framed, sites_many, sites_large;

/* These run a plan below a null frame pointer; below a return address that points at nothing;
 * below a null one; and below a frame that is based on rbx. */
void sites_enter_framed(const struct step *plan);
void sites_enter_wild(const struct step *plan, uintptr_t address);
void sites_enter_fiber(const struct step *plan);
void sites_enter_interpreted(const struct step *plan);

/* A last step, whose `site` the signal's handler finds through rdi. */
static inline struct step sites_trap(const struct site_table *table, uintptr_t site)
{
    return (struct step){(void (*)(const struct step *))((uintptr_t)&table->trap + table->trap),
                         site};
}

/* Site number `index`, counted so that the first ones lie in different functions. */
static inline struct step sites_step(const struct site_table *table, uint32_t index)
{
    const int32_t *entry = &table->offsets[index % table->functions];
    return (struct step){(void (*)(const struct step *))((uintptr_t)entry + *entry),
                         index / table->functions % table->sites_each};
}

static inline uint32_t sites_random(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 32) * limit >> 32;
}

#endif
