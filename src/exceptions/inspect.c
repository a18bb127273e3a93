/* The calls that look at frames, and leave none.
 *
 * They are in one file for a static program's sake. entry.S brings it in whole, so nothing is left
 * for which the linker would add libgcc's unwinder, whose other names would then clash. */
#include "common/checkers.h"
#include "exceptions/describe.h"
#include "exceptions/frame.h"
#include "local/stack.h"

/* A crash handler may call this on a damaged stack, so its reads are checked. */
enum reason usp_exceptions_backtrace(trace_fn *visit, void *arg, const struct caller *caller)
{
    struct frame frame;
    struct sites_view view = sites_begin();
    frame_place(&frame, caller);
    frame_furnish(&frame, stack_window_around((uintptr_t)&caller->return_address));
    for (;;) {
        frame_describe(&frame, &view, FOR_TRACE);
        if (unlikely(frame_is_broken(&frame) || visit(&frame.context, arg) != URC_NO_REASON))
            return URC_FATAL_PHASE1_ERROR;
        if (unlikely(frame_is_last(&frame)))
            return URC_END_OF_STACK;
        uint64_t window_end = frame.window.end;
        if (unlikely(!frame_step(&frame, true)))
            return URC_FATAL_PHASE1_ERROR;
        /* On a foreign stack, a step into another page is remembered only if it leads to an address
         * that the shape cache knows. */
        if (unlikely(frame.window.end != window_end) && !stack_is_own(frame.context.sp))
            usp_exceptions_traced_shape(frame.context.pc, context_is_exact(&frame.context));
    }
}

/* Debian's libunwind has a second name for each call. */
#define DEFINE(type, name, ...)                                                                  \
    EXPORT type __libunwind_Unwind_##name(__VA_ARGS__) __attribute__((alias("_Unwind_" #name))); \
    EXPORT type _Unwind_##name(__VA_ARGS__)

/* Where the register's value is, or null. libgcc's contexts hold addresses. */
static uint64_t *register_in(struct context *context, int reg)
{
    if ((unsigned)reg >= LIBGCC_COLUMNS)
        return NULL;
    bool is_value = context->flags & CONTEXT_HAS_VALUES && context->is_value[reg];
    return is_value ? &context->regs[reg] : (uint64_t *)context->regs[reg];
}

DEFINE(uint64_t, GetGR, struct context *context, int reg)
{
    const uint64_t *value = register_in(context, reg);
    return value ? *value : reg == HOST->sp ? context->sp : 0;
}

DEFINE(void, SetGR, struct context *context, int reg, uint64_t value)
{
    uint64_t *place = register_in(context, reg);
    if (place)
        *place = value;
}

DEFINE(uint64_t, GetIP, struct context *context)
{
    return context->pc;
}

DEFINE(uint64_t, GetIPInfo, struct context *context, int *is_exact)
{
    *is_exact = context_is_exact(context);
    return context->pc;
}

DEFINE(void, SetIP, struct context *context, uint64_t pc)
{
    context->pc = pc;
}

DEFINE(uint64_t, GetCFA, struct context *context)
{
    return context->sp;
}

DEFINE(uint64_t, GetLanguageSpecificData, struct context *context)
{
    return context->lsda;
}

DEFINE(uint64_t, GetRegionStart, struct context *context)
{
    return context->function;
}

DEFINE(uint64_t, GetTextRelBase, struct context *context)
{
    return context->text_base;
}

DEFINE(uint64_t, GetDataRelBase, struct context *context)
{
    return context->data_base;
}

/* Only Itanium has a register stack. */
DEFINE(uint64_t, GetBSP, struct context *context)
{
    (void)context;
    return 0;
}

DEFINE(void, DeleteException, struct exception *exception)
{
    if (exception->destroy)
        exception->destroy(URC_FOREIGN_EXCEPTION_CAUGHT, exception);
}

/* As in libgcc, `pc` is taken for a return address. It need not be a live frame's, so it makes no
 * site. */
DEFINE(uint64_t, FindEnclosingFunction, uint64_t pc)
{
    MUTE_SANITIZERS();
    struct code_info info;
    struct code_source source;
    enum unspool_end end;
    do
        end = usp_exceptions_describe(pc - 1, &info, &source);
    while (!fde_release(info.hold));
    return end ? 0 : info.fde.start;
}
