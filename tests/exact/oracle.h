/* The oracle runs a piece of work under the trap flag, notes each call and return that the
 * processor makes, and compares every kind of trace with those notes after every instruction. */
#pragma once
#include "support/shadow.h"

struct work {
    const char *name;
    void (*run)(void);
    bool warms_up; /* run it once unobserved first, to get its set-up out of the way */
};

/* The fixture that is linked with the oracle defines this, and ends it with a null name. */
extern const struct work works[];

/* Ends the work from any depth. */
_Noreturn void oracle_escape(void);

/* Makes the compiler produce a value, or an object in memory. */
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")
