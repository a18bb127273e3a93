/* The address space of each recorded process, followed through fork, exec and exit. */
#pragma once
#include "cli/perf/record.h"
#include "cli/profile/symbolize.h"

/* A process is sampled for a moment after its exit record, so the latest to exit are kept. */
enum { EXITED_PROCESSES_KEPT = 256 };

enum { THREAD_NAME_BYTES = 16 };

struct process {
    char program[64]; /* its name at exec, or when it was first seen; may be empty */
    struct target now;
    struct target before_exec; /* its space may be null */
    uint64_t serial;           /* tells the process from an earlier one with its pid */
    uint32_t threads;
};

/* Zero it to start. */
struct tasks {
    const struct events *events; /* for their machine; null means this one */
    struct intern ids;
    struct task *list; /* numbered as `ids` */
    size_t capacity;
    uint64_t serials;
    struct {
        uint32_t pid;
        uint64_t serial;
    } exited[EXITED_PROCESSES_KEPT];
    size_t exits;
};

/* A pid that is not known gets an empty space. */
struct process *tasks_process(struct tasks *tasks, uint32_t pid);

/* Notes that a thread is alive, and returns its process. */
struct process *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Takes a COMM, FORK or EXIT record. A new process gets a copy of its parent's mappings. */
void tasks_follow(struct tasks *tasks, const struct record *record);

/* The space in which a sample lies, whose thread was at `ip` in user space. */
struct target *tasks_target(struct tasks *tasks, const struct sample *sample, uint64_t ip);

bool target_has(const struct target *target, uint64_t address);

/* Empty if it is not known. Valid until the next call on `tasks`. */
const char *tasks_name(struct tasks *tasks, uint32_t tid);

void tasks_rename(struct tasks *tasks, uint32_t pid, uint32_t tid, const char *name);

/* The kernel cuts a program's name, but its file has the rest. */
void process_complete_name(struct process *process, const char *file);

void tasks_free(struct tasks *tasks);
