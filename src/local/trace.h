/* This process as an address space. Everything here is safe anywhere. */
#pragma once
#include <ucontext.h>

#include "walk/walk.h"

/* What the CAPTURING macro of the machine's entry.h leaves on the stack. The caller's sp is the
 * address just past it. */
struct caller {
    uint64_t saved[HOST_SAVED_REGISTERS]; /* in the order of struct arch's `saved` */
    uint64_t return_address;
};

/* As unspool_backtrace and unspool_trace. */
int usp_local_backtrace(void **ips, int max, const struct caller *caller);
int usp_local_trace(const ucontext_t *context, int skip, void **ips, uint8_t *flags, int max,
                    enum unspool_end *end, const struct caller *caller);

/* The same from the first frame, for a valid buffer. If no frame has a flag, it may store
 * FLAGS_SPARED as the first and leave the others unwritten. */
enum { FLAGS_SPARED = 0xff };
int usp_local_trace_sparing(const ucontext_t *context, uint64_t *ips, uint8_t *flags, int max,
                            enum unspool_end *end, const struct caller *caller);

/* A backtrace from a context whose pc may be a return address, as getcontext leaves it. */
int usp_local_trace_context(const ucontext_t *context, bool is_exact, void **ips, int max);

/* Starts a walk at `context`, which must outlast it and becomes its `arg`. */
void usp_local_start(struct walk *walk, const ucontext_t *context, bool is_exact);

/* The `describe` of the local space; it needs no walk. The caller releases the FDE. */
enum unspool_end usp_local_describe(uint64_t address, struct code_info *info);

void usp_local_flush(void);

/* The counters of enum unspool_stat that concern this process, or -EINVAL. */
int64_t usp_local_stat(enum unspool_stat which);
