/* Perf events on threads' CPU time, and the ring of each processor into which they write registers,
 * stack copies and changes of mappings. The kernel removes them all when we end, however we do. */
#pragma once
#include "cli/perf/record.h"

enum { STACK_COPY_BYTES = 65528 }; /* the most that the kernel takes */

struct rings;

/* Whether such events can be had: 0, or an errno value. */
int rings_try(bool with_kernel);

/* Dies if even small rings cannot be had. */
struct rings *rings_open(int64_t period, bool with_kernel);

/* The layout of the records. */
const struct events *rings_events(const struct rings *rings);

/* How long the rings may be left unread, in nanoseconds. */
int64_t rings_patience(const struct rings *rings);

/* Samples a process and all that it starts, from now or from its exec. Returns an errno value. */
int rings_attach(struct rings *rings, int pid, bool at_exec);

/* Hands over what has arrived, in the order of CLOCK_MONOTONIC. */
typedef void record_fn(void *arg, const struct record *record, int64_t time);
void rings_drain(struct rings *rings, record_fn *take_record, void *arg);

/* Ends the sampling, and returns the CPU time that it spanned. */
int64_t rings_stop(struct rings *rings);

void rings_free(struct rings *rings);
