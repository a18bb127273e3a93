/* Continuing a program in a cursor's frame. */
#include "compat/context.h"
#include "compat/cursor.h"
#include "compat/self.h"
#include "x86_64/context.h"

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == CONTEXT_GREGS, "context.S");
_Static_assert(offsetof(ucontext_t, uc_mcontext.fpregs) == CONTEXT_FPREGS, "context.S");
_Static_assert(offsetof(ucontext_t, __fpregs_mem) == CONTEXT_FPU, "context.S");

enum {
    KERNEL_CONTEXT_BYTES = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t),
    FPU_CONTROL_BYTES = FPU_MXCSR + sizeof(uint32_t),
    USER_CODE_SEGMENT = 0x33,
};

/* A landing pad expects the arguments that were pushed for the call to be gone. */
static NOINLINE uint64_t pushed_arguments(struct cursor *cursor)
{
    uint64_t site = cursor->diverted.site;
    if (!site || cursor->diverted.sp != cursor->walk.sp)
        return 0;
    struct client client;
    struct code_info info;
    struct dwarf_row row;
    cursor_enter(cursor, &client);
    bool is_known = !usp_cursor_describe(cursor, &client, site, &info) &&
                    usp_dwarf_row(&info.fde, site - info.bias, &row);
    client_end(&client);
    return is_known ? row.args_size : 0;
}

static int gather(struct cursor *cursor, uint64_t values[UNSPOOL_REG_COUNT])
{
    for (unsigned reg = 0; reg < UNSPOOL_RIP; reg++) {
        int error = usp_cursor_reg(cursor, reg, &values[reg]);
        if (error)
            return error;
    }
    values[UNSPOOL_RIP] = cursor->walk.pc;
    values[UNSPOOL_RSP] = cursor->walk.sp + pushed_arguments(cursor);
    return 0;
}

static bool has_own_fpu(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.fpregs == (uint64_t)context + CONTEXT_FPU;
}

/* The context in which the kernel saved the frame, or null. */
static const ucontext_t *signal_context(const struct cursor *cursor)
{
    const struct walk *walk = &cursor->walk;
    if (!(walk->flags & UNSPOOL_FRAME_EXACT))
        return NULL;
    if (cursor_is_interrupted(cursor)) {
        uint64_t context = walk->homes[UNSPOOL_RIP] - context_offset(UNSPOOL_RIP);
        bool is_kernels = walk->homes[UNSPOOL_RSP] == context + context_offset(UNSPOOL_RSP);
        return is_kernels ? (const ucontext_t *)context : NULL;
    }
    const ucontext_t *first = cursor->arg;
    bool is_kernels = cursor->space == &usp_self_space && !has_own_fpu(first) &&
                      (uint16_t)first->uc_mcontext.gregs[REG_CSGSFS] == USER_CODE_SEGMENT;
    return is_kernels ? first : NULL;
}

int usp_self_resume(unw_addr_space_t space, unw_cursor_t *opaque, void *arg)
{
    struct cursor *cursor = cursor_of(opaque);
    uint64_t values[UNSPOOL_REG_COUNT];
    int error = gather(cursor, values);
    if (error)
        return error;

    ucontext_t target;
    const ucontext_t *interrupted = signal_context(cursor);
    if (interrupted) {
        memcpy(&target, interrupted, KERNEL_CONTEXT_BYTES);
    } else if (space == &usp_self_space && has_own_fpu(arg)) {
        target.uc_mcontext.fpregs = (void *)&target.__fpregs_mem;
        memcpy(&target.__fpregs_mem, (const char *)arg + CONTEXT_FPU, FPU_CONTROL_BYTES);
    } else {
        target.uc_mcontext.fpregs = NULL;
    }
    for (unsigned reg = 0; reg < UNSPOOL_REG_COUNT; reg++)
        memcpy((char *)&target + context_offset(reg), &values[reg], sizeof values[reg]);
    if (interrupted)
        usp_compat_sigreturn(&target);
    usp_compat_jump(&target);
}

static int set_target_registers(struct cursor *cursor)
{
    struct unw_addr_space *space = cursor->space;
    uint64_t values[UNSPOOL_REG_COUNT];
    int result = gather(cursor, values);
    for (int reg = 0; result >= 0 && reg < UNSPOOL_REG_COUNT; reg++)
        result = space->accessors.access_reg(space, reg, &values[reg], 1, cursor->arg);
    return MIN(result, 0);
}

int unw_resume(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_of(opaque);
    struct unw_addr_space *space = cursor->space;
    if (!space->accessors.resume || cursor->kind & CURSOR_SPENT)
        return -UNW_EINVAL;
    int error = space == &usp_self_space ? 0 : set_target_registers(cursor);
    return error ? error : space->accessors.resume(space, opaque, cursor->arg);
}
EXPORT_BOTH(resume);
