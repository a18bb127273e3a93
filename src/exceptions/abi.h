/* The types of the Itanium C++ ABI's base level. Not from <unwind.h>: each compiler spells them in
 * its own way, and none shows the context. */
#pragma once
#include "local/host.h"

enum reason {
    URC_NO_REASON,
    URC_FOREIGN_EXCEPTION_CAUGHT,
    URC_FATAL_PHASE2_ERROR,
    URC_FATAL_PHASE1_ERROR,
    URC_END_OF_STACK = 5,
    URC_HANDLER_FOUND,
    URC_INSTALL_CONTEXT,
    URC_CONTINUE_UNWIND,
};

enum {
    UA_SEARCH_PHASE = 1,
    UA_CLEANUP_PHASE = 2,
    UA_HANDLER_FRAME = 4,
    UA_FORCE_UNWIND = 8,
    UA_END_OF_STACK = 16,
    UNWIND_VERSION = 1,
};

/* Laid out as libgcc's, because the two always meet: glibc takes libgcc by its handle, and a plugin
 * may have a copy of its own. So either's accessors work on either's contexts. */
struct context {
    uint64_t regs[LIBGCC_COLUMNS];
    uint64_t sp, pc; /* _Unwind_GetCFA gives the callee's CFA, which is this frame's sp */
    uint64_t lsda, text_base, data_base, function;
    uint64_t flags, version, args_size;
    uint8_t is_value[LIBGCC_COLUMNS]; /* otherwise `regs` has the value's address */
};

#define CONTEXT_EXACT (1ULL << 63)
#define CONTEXT_HAS_VALUES (1ULL << 62) /* `is_value` counts */

struct exception;

typedef enum reason personality_fn(int version, int actions, uint64_t kind,
                                   struct exception *exception, struct context *context);
typedef enum reason stop_fn(int version, int actions, uint64_t kind, struct exception *exception,
                            struct context *context, void *arg);
typedef enum reason trace_fn(struct context *context, void *arg);

/* The last two words are used as libgcc uses them, so that either can resume the other's work. */
struct exception {
    uint64_t kind;
    void (*destroy)(enum reason reason, struct exception *exception);
    stop_fn *stop; /* null unless the unwinding is forced */
    union {
        uint64_t handler; /* the context_mark of the frame that catches */
        void *stop_arg;
    };
};

static inline bool context_is_exact(const struct context *context)
{
    return context->flags & CONTEXT_EXACT;
}

/* An interrupted frame may be empty, and so share its sp with its caller. */
static inline uint64_t context_mark(const struct context *context)
{
    return context->sp - context_is_exact(context);
}
