/* What the drop-in's cmocka programs share. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <unspool/libunwind.h>

#include "support/shadow.h"

enum { FRAMES_MAX = 256 };

/* A cursor's walk to its end. */
struct stack {
    void *ips[FRAMES_MAX];
    int count;
    int result; /* of the last unw_step */
};

static inline unw_word_t reg_of(unw_cursor_t *cursor, unw_regnum_t reg)
{
    unw_word_t value = 0;
    assert_int_equal(unw_get_reg(cursor, reg, &value), 0);
    return value;
}

static inline void walk_to_end(unw_cursor_t *cursor, struct stack *stack)
{
    memset(stack, 0, sizeof *stack);
    do
        stack->ips[stack->count++] = (void *)reg_of(cursor, UNW_REG_IP);
    while ((stack->result = unw_step(cursor)) > 0 && stack->count < FRAMES_MAX);
}

/* Steps until the frame at that address. */
static inline void step_to(unw_cursor_t *cursor, const void *ip)
{
    while (reg_of(cursor, UNW_REG_IP) != (unw_word_t)ip)
        assert_int_equal(unw_step(cursor), 1);
}

/* Declares a cursor in the function that uses it. */
#define CURSOR_HERE(cursor)                                 \
    unw_context_t cursor##_context;                         \
    unw_cursor_t cursor;                                    \
    assert_int_equal(unw_getcontext(&cursor##_context), 0); \
    assert_int_equal(unw_init_local(&(cursor), &cursor##_context), 0)

/* Keeps the call before it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

/* ---- frames.S ---- */

/* Calls `function` with rbx, rbp and r12 to r15 each holding KNOWN plus its DWARF number, and
 * returns its result. What they held when it came back is left in `registers_after`. */
enum { KNOWN = 0x5a00 };
long with_known_registers(long (*function)(void));
extern const char known_return[];
extern uint64_t registers_after[16];

/* Calls `function` with two words pushed, as DW_CFA_GNU_args_size says. Its landing pad returns
 * the distance of rsp from where it belongs. It has a personality routine and an LSDA. */
long with_pushed_arguments(long (*function)(void));
extern const char pushed_return[], pushed_landing_pad[], pushed_end[], pushed_lsda[];
void pushed_personality(void);

/* Calls `function` as its last instruction, from a large frame. The next function traps at its
 * first instruction, so one address is a return address and an exact one. */
void ends_in_call(void (*function)(void));
void starts_with_trap(void);
extern const char trap_end[];

/* Has a frame pointer, and no CFI. */
long without_cfi(long (*function)(void));
extern const char without_cfi_return[];

/* Its CFA is in r12, so it fits no shape; and its FDE is several kilobytes long. */
long with_odd_frame(long (*function)(void));
extern const char odd_return[], odd_end[];

extern const char lazy_stub[];
