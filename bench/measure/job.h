/* What the driver asks of a measured process, and what it gets back. Both map one file, so the
 * results of every thread and child arrive however the program ends. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "tally.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define JOB_VARIABLE "UNSPOOL_BENCH_JOB"

enum { JOB_COLUMNS = 16, JOB_TALLIES = 4096 };

enum method {
    METHOD_NONE,
    METHOD_UNSPOOL,       /* unspool_backtrace, or unspool_space_unwind on snapshots */
    METHOD_UNW_BACKTRACE, /* of libunwind or the drop-in, as are the next two */
    METHOD_UNW_STEP,
    METHOD_UNW_ACCESSORS,
    METHOD_GLIBC,
    METHOD_FRAME_POINTERS,
    METHOD_LIBDWFL,
    METHOD_CLIENT /* a whole program, which must load the column's libunwind.so.8 */
};

struct column {
    char name[48];
    char library[PATH_MAX];
    enum method method;
    bool ours;
    bool slow; /* hundreds of cycles a level: it is given fewer walks */
};

enum pass {
    PASS_TIMED,   /* one column, with each walk timed */
    PASS_UNTIMED, /* one column and no timer, for the program's run time */
    PASS_CAPTURE, /* no column: save samples */
    PASS_CHECK    /* all columns walk each stack, and their frames are compared */
};

enum trigger { TRIGGER_NONE, TRIGGER_MALLOC, TRIGGER_SIGPROF, TRIGGER_FIRST };

/* Where the functions of a made-up stack lie. */
enum code {
    CODE_PROGRAM,
    CODE_PLUGIN,
    CODE_PLUGIN_WITHOUT_ID,
    CODE_LARGE_PLUGIN, /* with a million call sites */
    CODE_REGISTERED,   /* generated code, announced to each unwinder in its own way */
    CODE_UNREGISTERED
};

/* An odd frame under the others. */
enum base { BASE_PLAIN, BASE_WILD, BASE_UNMAPPED, BASE_FIBER, BASE_INTERPRETED };

/* The stacks that bench/measure/stacks.c makes up. */
struct stacks {
    int depth;
    int room;  /* in the buffer, if that is to be less than the depth */
    int sites; /* call sites to draw from */
    int threads;
    int coroutines;
    enum code code;
    enum base base;
    int libraries;     /* copies of the plugin that hold the call sites */
    int reloads;       /* of each, with a walk through it every time, before any is timed */
    int batch;         /* walks under one reading of the timer */
    int limit_mib;     /* on the process's address space, if any */
    bool random;       /* a new stack for each walk */
    bool framed;       /* every function keeps a frame pointer */
    bool bulky;        /* every frame is larger than a page */
    bool trapped;      /* the innermost function traps, and a signal handler walks */
    bool signal_stack; /* on which that handler runs */
    bool odd_loader;   /* dl_iterate_phdr gives counts that the loader's own data does not hold */
};

/* How bench/measure/snapshots.c goes over its samples. */
struct replay {
    bool cold;   /* time the first pass, not later ones */
    bool copied; /* copy each sample just before its walk, which brings it into the cache */
    int spaces;  /* address spaces to spread them over, if more than one */
};

struct job {
    enum pass pass;
    enum trigger trigger;
    struct stacks stacks;
    struct replay replay;
    bool prepared;          /* unspool_prepare is called first, in builds that have it */
    bool interned;          /* each walk ends in an id for its stack */
    char samples[PATH_MAX]; /* see capture.h */
    uint64_t seed;
    int column_count;
    struct column columns[JOB_COLUMNS];

    _Atomic uint64_t peak_rss_kib, peak_virtual_kib;
    char libunwind_folder[PATH_MAX]; /* where the process got libunwind's libraries */
    bool libunwinds_mixed;           /* not all of them there */
    _Atomic uint64_t checked;
    _Atomic uint64_t unequal;
    _Atomic uint64_t disputed; /* samples for which the peers are no reference */
    _Atomic uint32_t tally_count;
    struct tally tallies[JOB_TALLIES];
};

/* Null until job_attach has found a job. */
extern struct job *job;

bool job_attach(void);

/* Prints a line and ends the measured process. */
__attribute__((noreturn, format(printf, 1, 2))) void job_fail(const char *format, ...);

/* Loads `library` without exposing its names, and insists that it defines `name` itself. */
void *job_symbol(const char *library, const char *name);

/* Zeroed memory, or failure. */
__attribute__((returns_nonnull)) void *job_allocate(size_t count, size_t size);

bool job_any_guessed(const uint8_t *flags, int depth);

/* Compares the columns' walks of one stack, and prints the first that differ. `ips` has `max`
 * addresses for each column. `guessed` says that the stack has code without unwind tables. */
void job_compare(void **ips, int max, const int *depths, bool guessed);

#endif
