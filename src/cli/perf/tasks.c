#include "cli/perf/tasks.h"
#include "cli/alloc.h"
#include "cli/profile/spaces.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernel headers that the command is built with may lack this flag. */
enum { MISC_FORK_WITHOUT_MAPPINGS = 1 << 13 };

/* Processes and threads draw their ids from one set. */
struct task {
    struct process *process; /* the process whose pid is the task's id, or null */
    uint64_t thread_of;      /* the serial of the process that the task is a thread of, or 0 */
    char name[THREAD_NAME_BYTES];
};

/* The result is valid until the next call of task_of. */
static struct task *task_of(struct tasks *tasks, uint32_t id)
{
    uint32_t known = tasks->ids.count, index = intern_add(&tasks->ids, &id, sizeof id);
    if (index == known) {
        tasks->list = xreserve(tasks->list, &tasks->capacity, index + 1, sizeof *tasks->list);
        tasks->list[index] = (struct task){0};
    }
    return &tasks->list[index];
}

static void free_process(struct task *task)
{
    if (!task->process)
        return;
    unspool_space_free(task->process->now.space);
    unspool_space_free(task->process->before_exec.space);
    free(task->process);
    task->process = NULL;
}

static struct process *start_process(struct tasks *tasks, uint32_t pid, const unspool_space *from)
{
    struct process *process = xcalloc(1, sizeof *process);
    process->now.space = from || !tasks->events
                             ? new_space(from)
                             : new_space_for(events_machine(tasks->events)->number);
    process->now.pid = (int)pid;
    process->serial = ++tasks->serials;
    struct task *task = task_of(tasks, pid);
    free_process(task);
    task->process = process;
    return process;
}

struct process *tasks_process(struct tasks *tasks, uint32_t pid)
{
    struct process *process = task_of(tasks, pid)->process;
    return process ? process : start_process(tasks, pid, NULL);
}

struct process *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct process *process = tasks_process(tasks, pid);
    struct task *thread = task_of(tasks, tid);
    if (thread->thread_of != process->serial) {
        thread->thread_of = process->serial;
        process->threads++;
    }
    return process;
}

static void tasks_fork(struct tasks *tasks, uint32_t pid, uint32_t parent_pid)
{
    const struct process *parent = task_of(tasks, parent_pid)->process;
    struct process *child = start_process(tasks, pid, parent ? parent->now.space : NULL);
    if (parent)
        memcpy(child->program, parent->program, sizeof child->program);
}

static void tasks_exec(struct tasks *tasks, uint32_t pid)
{
    struct process *former = tasks_process(tasks, pid);
    struct target before = former->now;
    former->now.space = NULL;
    start_process(tasks, pid, NULL)->before_exec = before;
}

static void tasks_exit(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    /* The first thread may go before the others, so a process lasts as long as any of them. */
    struct process *process = tasks_thread(tasks, pid, tid);
    task_of(tasks, tid)->thread_of = 0;
    if (--process->threads != 0)
        return;

    size_t slot = tasks->exits++ % EXITED_PROCESSES_KEPT;
    struct task *oldest = task_of(tasks, tasks->exited[slot].pid);
    if (oldest->process && oldest->process != process && oldest->process->threads == 0 &&
        oldest->process->serial == tasks->exited[slot].serial)
        free_process(oldest);
    tasks->exited[slot].pid = pid;
    tasks->exited[slot].serial = process->serial;
}

const char *tasks_name(struct tasks *tasks, uint32_t tid)
{
    return task_of(tasks, tid)->name;
}

void tasks_rename(struct tasks *tasks, uint32_t pid, uint32_t tid, const char *name)
{
    char copy[THREAD_NAME_BYTES] = "";
    memcpy(copy, name, strnlen(name, sizeof copy - 1));
    memcpy(task_of(tasks, tid)->name, copy, sizeof copy);
    struct process *process = tasks_process(tasks, pid);
    if (pid == tid && !process->program[0])
        memcpy(process->program, copy, sizeof copy);
}

void process_complete_name(struct process *process, const char *file)
{
    size_t length = strlen(process->program);
    if (length == THREAD_NAME_BYTES - 1 && strncmp(file, process->program, length) == 0)
        snprintf(process->program, sizeof process->program, "%s", file);
}

static void on_comm(struct tasks *tasks, const struct record *record)
{
    struct reader body = record->body;
    uint32_t pid = reader_uint(&body, 4), tid = reader_uint(&body, 4);
    if (body.failed)
        return;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        tasks_exec(tasks, pid);
    tasks_thread(tasks, pid, tid);
    const char *name = take_text(&body, body.rest.size);
    if (name)
        tasks_rename(tasks, pid, tid, name);
}

static void on_fork_or_exit(struct tasks *tasks, const struct record *record)
{
    struct reader body = record->body;
    uint32_t pid = reader_uint(&body, 4), parent_pid = reader_uint(&body, 4),
             tid = reader_uint(&body, 4), parent_tid = reader_uint(&body, 4);
    if (body.failed)
        return;
    if (record->type == PERF_RECORD_EXIT) {
        tasks_exit(tasks, pid, tid);
        return;
    }
    /* perf makes up a fork for each task that is running when it starts. */
    bool is_real = !(record->misc & MISC_FORK_WITHOUT_MAPPINGS);
    if (pid == tid && pid != parent_pid && is_real)
        tasks_fork(tasks, pid, parent_pid);
    tasks_thread(tasks, pid, tid);
    if (is_real)
        tasks_rename(tasks, pid, tid, tasks_name(tasks, parent_tid));
}

void tasks_follow(struct tasks *tasks, const struct record *record)
{
    if (record->type == PERF_RECORD_COMM)
        on_comm(tasks, record);
    else
        on_fork_or_exit(tasks, record);
}

bool target_has(const struct target *target, uint64_t address)
{
    struct unspool_location location;
    return unspool_space_locate(target->space, address, &location, sizeof location) == 0;
}

struct target *tasks_target(struct tasks *tasks, const struct sample *sample, uint64_t ip)
{
    if (sample->mode != PERF_RECORD_MISC_KERNEL)
        return &tasks_thread(tasks, sample->pid, sample->tid)->now;
    /* For most of execve, the saved registers are still those of the program that called it. */
    struct process *process = tasks_process(tasks, sample->pid);
    if (process->before_exec.space && !target_has(&process->now, ip))
        return &process->before_exec;
    return &process->now;
}

void tasks_free(struct tasks *tasks)
{
    for (uint32_t i = 0; i < tasks->ids.count; i++)
        free_process(&tasks->list[i]);
    free(tasks->list);
    intern_free(&tasks->ids);
}
