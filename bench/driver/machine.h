/* The machine, and the peers and programs that it has. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include "bench.h"
#include "system.h"

struct machine {
    const char *processor;
    const char *kernel;
    long cpus;
    double load; /* at the start */
    double tsc_ghz;
    double timer_cost; /* cycles between two readings with nothing between them */
};

extern struct machine machine;

void machine_measure(void);

enum peer {
    PEER_LIBUNWIND,
    PEER_LIBUNWIND_REMOTE,
    PEER_LIBUNWIND_PTRACE,
    PEER_GLIBC,
    PEER_LIBDW,
    PEER_LIBGCC,
    PEER_OTHER_LIBGCC,
    PEER_TCMALLOC,
    PEER_PROFILER,
    PEER_PERF,
    PEER_STRACE,
    PEER_EU_STACK,
    PEER_PY_SPY,
    PEER_MEMRAY,
    PEER_LLVM_SYMBOLIZER,
    PEER_ADDR2LINE,
    PEER_PYTHON3,
    PEER_CC1PLUS,
    PEER_COUNT
};

const char *peer_name(enum peer peer);

/* Both are null if the peer is absent. */
const char *peer_path(enum peer peer);
const char *peer_version(enum peer peer);

/* Whether a row has asked for it. */
bool peer_wanted(enum peer peer);

/* As peer_path; an absent peer is named in a note, or skips the row if it is required. */
const char *peer_optional(struct result *result, enum peer peer);
const char *peer_required(struct result *result, enum peer peer);

/* How much work a real program is given: next to none, a fraction of a second, or seconds. */
enum size { SIZE_EMPTY, SIZE_SMALL, SIZE_MEDIUM, SIZE_LARGE };

/* Appends the row's real program to `command`. False if the row is skipped for lack of it. */
bool program_add(struct result *result, struct command *command, enum size size);

/* Gives the path of `name`, which the first row to want it compiles; or null. */
const char *compiled(struct result *result, const char *name, const char *const *compiler);
#define COMPILED(result, name, ...) compiled(result, name, (const char *const[]){__VA_ARGS__, NULL})

#endif
