/* One recording: which samplers serve it, and for how long. */
#pragma once
#include "cli/record/child.h"
#include "cli/record/inside.h"
#include "cli/record/outside/outside.h"

struct request {
    char **command; /* null if `pids` are given */
    struct ids pids;
    bool may_preload;
    unsigned ways; /* MAY_PERF and MAY_PTRACE */
    bool is_wall, waits_for_children, names_threads;
    int64_t duration; /* in nanoseconds; 0 for no limit */
};

/* Set the first field and the profile's event, and zero the rest. */
struct session {
    const struct request *request;
    struct profile profile;
    struct child child;

    bool is_preloaded;
    struct inside inside;
    struct job job; /* its way is WAY_NONE unless `outside` was needed */
    struct outside *outside;
    int64_t search_until; /* for a program that the preloaded library has announced */

    uint64_t ends[END_COUNT]; /* samples, by how their walks ended */
    size_t survivors;         /* processes that were left running by those that have ended */
    int64_t cpu_time;         /* that should have been sampled, as far as is known */
};

/* Samples until the request is met, and completes the profile. The command may still be running. */
void session_run(struct session *session);
