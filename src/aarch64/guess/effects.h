/* What a run of instructions does to the registers, in terms of their values before it. */
#pragma once
#include "aarch64/frame.h"
#include "aarch64/guess/decode.h"

struct value {
    enum __attribute__((packed)) {
        VALUE_UNKNOWN,
        VALUE_RETURNED, /* what a call has left in x30 */
        VALUE_CONSTANT,
        VALUE_SUM,    /* the first value of `reg`, plus the offset */
        VALUE_LOADED, /* what memory held at that sum */
    } kind;
    uint8_t reg;
    int32_t offset;
};

struct effects {
    struct value regs[NO_REGISTER + 1];
    /* Where each of x19 to x30 was put aside. */
    struct {
        struct value place, value;
    } stores[A64_LR - A64_X19 + 1];
};

/* At a return address, x30 has been used. */
void usp_aarch64_effects_start(struct effects *effects, bool is_exact);

void usp_aarch64_effects_run(struct effects *effects, struct instruction instruction);

/* The shape before the run, if the run then leaves for the address in `link`. */
bool usp_aarch64_shape_before(const struct effects *effects, unsigned link, bool is_exact,
                              shape_t *shape);

/* The shape after a run that began with no frame. */
bool usp_aarch64_shape_after(const struct effects *effects, bool is_exact, shape_t *shape);
