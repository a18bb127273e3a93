/* The benchmark's driver: rows, their results, and the settings of one run. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "../measure/job.h"

#include <stdio.h>

enum { MAX_ROUNDS = 201, MAX_BUILDS = 8 };

/* A second libunspool, measured beside the first. */
struct build {
    const char *name;
    const char *library;
};

struct settings {
    bool quick;
    double effort;    /* scales each row's time budget */
    char **command;   /* replaces the real programs; null-terminated */
    const char *twin; /* the command's program, built with frame pointers; or null */
    const char *peer_folder;
    struct build builds[MAX_BUILDS];
    int build_count;
};

extern struct settings settings;

enum program {
    PROGRAM_NONE,
    PROGRAM_PYTHON3,
    PROGRAM_LIBPYTHON,
    PROGRAM_CC1PLUS,
    PROGRAM_GXX,
    PROGRAM_INDEXER, /* inputs/index.cc, with debug information */
    PROGRAM_COMMAND
};

/* The work of inputs/throws.cc, or of inputs/panics.rs. */
struct throws {
    const char *kind;
    int depth, threads;
    bool is_first, is_in_plugin, is_rust;
};

/* How many addresses of a file are looked up, and the Debian package of its debug information. */
struct lookup {
    const char *path, *package;
    int count;
};

struct result;

struct row {
    const char *name;
    const char *summary;
    void (*run)(struct result *result);
    double budget; /* seconds, after which no round starts */
    bool quick;    /* part of --quick */
    bool prepared; /* unspool_prepare is called first */
    bool interned; /* each walk ends in an id for its stack */
    enum program program;
    enum trigger trigger;
    struct stacks stacks;
    struct replay replay;
    struct throws throws;
    struct lookup lookup;
    const char *outside; /* the option that makes unspool record sample from outside */
};

extern const struct row rows[];
extern const int row_count;

/* One column of one row. A round that the column sat out holds 0. */
struct cell {
    struct column column;
    struct tally tally;
    double cost[MAX_ROUNDS];        /* in the result's unit */
    double cpu_seconds[MAX_ROUNDS]; /* of a real program */
    uint64_t rss_kib, virtual_kib;
};

enum unit { UNIT_CYCLES_PER_LEVEL, UNIT_WALL_SECONDS, UNIT_CPU_SECONDS, UNIT_CPU_NANOSECONDS };

struct result {
    const struct row *row;
    enum unit unit;
    struct cell cells[JOB_COLUMNS];
    int cell_count;
    struct cell *reference; /* the peer that speed-ups refer to, if present */
    struct cell *bare;      /* the program without an unwinder, if there is one */
    const char *samples;    /* the file that a row of snapshots unwinds */
    int rounds;
    uint64_t checked; /* stacks compared between the columns */
    const char *notes[8];
    int note_count;
    const char *skipped; /* why, or null */
    const char *failed;  /* why, or null */
};

/* The rows' bodies. */
void run_stacks(struct result *result);
void run_steps(struct result *result);
void run_program(struct result *result);
void run_snapshots(struct result *result);
void run_accessors(struct result *result);
void run_ptrace(struct result *result);
void run_py_spy(struct result *result);
void run_memray(struct result *result);
void run_perf_script(struct result *result);
void run_strace(struct result *result);
void run_heap_profiler(struct result *result);
void run_report(struct result *result);
void run_report_inlines(struct result *result);
void run_lookup(struct result *result);
void run_stack(struct result *result);
void run_throws(struct result *result);
void run_overhead(struct result *result);
void run_start_up(struct result *result);

#endif
