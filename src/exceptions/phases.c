/* The search for a handler, and the cleanup on the way to it. entry.S leads here. */
#include <stdlib.h>

#include "exceptions/describe.h"
#include "exceptions/frame.h"

static ALWAYS_INLINE _Noreturn void land(const struct frame *frame, uint64_t pc, uint64_t sp)
{
    landing_enter(frame->context.regs, sp, pc, frame->caller->return_address, frame->depth);
}

static ALWAYS_INLINE _Noreturn void clean_up_at(struct frame *frame, struct exception *exception,
                                                uint64_t pad)
{
    frame->context.regs[LANDING_EXCEPTION] = (uintptr_t)exception;
    frame->context.regs[LANDING_SELECTOR] = 0;
    land(frame, pad, frame->context.sp);
}

static ALWAYS_INLINE enum reason ask(struct frame *frame, int actions, struct exception *exception)
{
    struct context *context = &frame->context;
    enum reason reason =
        frame->site.personality(UNWIND_VERSION, actions, exception->kind, exception, context);
    if (reason == URC_INSTALL_CONTEXT && actions & UA_CLEANUP_PHASE)
        land(frame, context->pc, context->sp + context->args_size);
    return reason;
}

/* Much is lost if an unwinding stops short, so this also tries a libgcc that came with a plugin. */
static ALWAYS_INLINE void describe(struct frame *frame, struct sites_view *view,
                                   enum purpose purpose)
{
    frame_describe(frame, view, purpose);
    if (unlikely(frame_is_last(frame)) && frame->context.pc && usp_exceptions_find_libgcc())
        usp_site_find(&frame->context, purpose, &frame->site);
}

/* Crosses the plain frames whose duty is known to be at most `passed`. Returns the landing pad if
 * it stops at a known cleanup, and otherwise 0. */
static ALWAYS_INLINE uint64_t skim(struct frame *frame, const struct sites_view *view,
                                   const enum duty passed)
{
    if (unlikely(context_is_exact(&frame->context)))
        return 0;
    for (;;) {
        uint64_t pc = frame->context.pc, pad;
        shape_t shape;
        if (unlikely(!cache_admits(pc) || !site_read(view, pc, false, SITE_SHAPE, &shape)))
            return 0;
        if (shape_owner(shape) > passed) {
            bool is_cleanup = shape_owner(shape) == DUTY_CLEANUP &&
                              site_read(view, pc, false, SITE_PAD, &pad) &&
                              sites_view_is_current(view);
            return is_cleanup ? pad : 0;
        }
        if (unlikely(!sites_view_is_current(view) || !shape_is_plain(shape) ||
                     !frame_step_plainly(frame, shape, false)))
            return 0;
    }
}

/* Finds the frame that catches. *is_direct stays true if no frame before it has a duty. */
static ALWAYS_INLINE enum reason search(struct frame *frame, struct sites_view *view,
                                        struct exception *exception, bool *is_direct)
{
    for (;;) {
        if (!*is_direct || skim(frame, view, DUTY_NONE)) {
            *is_direct = false;
            skim(frame, view, DUTY_CLEANUP);
        }
        describe(frame, view, FOR_THROW);
        if (unlikely(frame_is_last(frame)))
            return URC_END_OF_STACK;
        if (unlikely(frame_is_broken(frame)))
            return URC_FATAL_PHASE1_ERROR;
        if (frame->site.duty == DUTY_ASK) {
            enum reason reason = ask(frame, UA_SEARCH_PHASE, exception);
            if (reason != URC_CONTINUE_UNWIND)
                return reason == URC_HANDLER_FOUND ? reason : URC_FATAL_PHASE1_ERROR;
        }
        *is_direct &= frame->site.duty == DUTY_NONE;
        if (unlikely(!frame_step(frame, false)))
            return URC_FATAL_PHASE1_ERROR;
    }
}

/* Lands in the next frame that has something to run. It returns only if that fails. */
static ALWAYS_INLINE void clean_up(struct frame *frame, struct sites_view *view,
                                   struct exception *exception, const struct caller *caller)
{
    frame_place(frame, caller);
    uint64_t pad = skim(frame, view, DUTY_NONE);
    if (pad)
        clean_up_at(frame, exception, pad);
    frame_furnish(frame, WHOLE_MEMORY);
    for (;;) {
        describe(frame, view, FOR_THROW);
        if (frame->site.duty == DUTY_CLEANUP)
            clean_up_at(frame, exception, frame->site.pad);
        bool is_handler = context_mark(&frame->context) == exception->handler;
        int actions = UA_CLEANUP_PHASE | (is_handler ? UA_HANDLER_FRAME : 0);
        if (frame->site.duty == DUTY_ASK && ask(frame, actions, exception) != URC_CONTINUE_UNWIND)
            return;
        if (unlikely(is_handler || !frame_step(frame, false)))
            return;
        if ((pad = skim(frame, view, DUTY_NONE)))
            clean_up_at(frame, exception, pad);
    }
}

/* The stop function sees every frame, so none is skimmed. */
static NOINLINE enum reason force(struct exception *exception, const struct caller *caller)
{
    enum { FORCED = UA_FORCE_UNWIND | UA_CLEANUP_PHASE };
    struct frame frame;
    struct sites_view view = sites_begin();
    frame_place(&frame, caller);
    frame_furnish(&frame, WHOLE_MEMORY);
    do {
        describe(&frame, &view, FOR_FORCE);
        bool is_last = frame_is_last(&frame);
        if (frame_is_broken(&frame) ||
            exception->stop(UNWIND_VERSION, FORCED | (is_last ? UA_END_OF_STACK : 0),
                            exception->kind, exception, &frame.context,
                            exception->stop_arg) != URC_NO_REASON)
            break;
        if (is_last)
            return URC_END_OF_STACK;
        if (frame.site.duty != DUTY_NONE && ask(&frame, FORCED, exception) != URC_CONTINUE_UNWIND)
            break;
    } while (frame_step(&frame, false));
    return URC_FATAL_PHASE2_ERROR;
}

enum reason usp_exceptions_raise(struct exception *exception, const struct caller *caller)
{
    struct frame frame;
    bool is_direct = true;
    struct sites_view view = sites_begin();
    frame_place(&frame, caller);
    frame_furnish(&frame, WHOLE_MEMORY);
    enum reason reason = search(&frame, &view, exception, &is_direct);
    if (unlikely(reason != URC_HANDLER_FOUND))
        return reason;
    exception->stop = NULL;
    exception->handler = context_mark(&frame.context);
    if (is_direct)
        ask(&frame, UA_CLEANUP_PHASE | UA_HANDLER_FRAME, exception);
    else
        clean_up(&frame, &view, exception, caller);
    return URC_FATAL_PHASE2_ERROR;
}

enum reason usp_exceptions_force(struct exception *exception, stop_fn *stop, void *arg,
                                 const struct caller *caller)
{
    exception->stop = stop;
    exception->stop_arg = arg;
    return force(exception, caller);
}

/* No code follows a call to _Unwind_Resume, so it has no way to report a failure. */
_Noreturn void usp_exceptions_resume(struct exception *exception, const struct caller *caller)
{
    if (unlikely(exception->stop)) {
        force(exception, caller);
    } else {
        struct frame frame;
        struct sites_view view = sites_begin();
        clean_up(&frame, &view, exception, caller);
    }
    abort();
}

EXPORT enum reason _Unwind_RaiseException(struct exception *exception);

/* By the public name: AddressSanitizer wraps it, to learn that frames are left. */
enum reason usp_exceptions_rethrow(struct exception *exception, const struct caller *caller)
{
    if (exception->stop)
        usp_exceptions_resume(exception, caller);
    return _Unwind_RaiseException(exception);
}
