#include "cli/stack/task.h"

#include "cli/alloc.h"
#include "common/compiler.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int *task_list(int pid, size_t *count)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *directory = opendir(path);
    int *tids = NULL;
    size_t capacity = 0;
    *count = 0;
    if (!directory)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0) {
            tids = xreserve(tids, &capacity, *count + 1, sizeof *tids);
            tids[(*count)++] = tid;
        }
    }
    closedir(directory);
    return tids;
}

static int open_file(int pid, int tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool task_open(struct task *task, int pid, int tid)
{
    *task = (struct task){.status_fd = open_file(pid, tid, "status"),
                          .syscall_fd = open_file(pid, tid, "syscall")};
    return task_update(task);
}

void task_close(struct task *task)
{
    if (task->status_fd >= 0)
        close(task->status_fd);
    if (task->syscall_fd >= 0)
        close(task->syscall_fd);
}

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static const char *value_of(const char *status, const char *label)
{
    const char *found = strstr(status, label);
    return found ? found + strlen(label) : "";
}

bool task_update(struct task *task)
{
    /* Long lists of groups and processors come before the counts that we want. */
    static char status[1 << 20];
    if (!read_text(task->status_fd, status, sizeof status))
        return false;
    const char *name = value_of(status, "Name:\t");
    snprintf(task->name, sizeof task->name, "%.*s", (int)strcspn(name, "\n"), name);
    task->state = *value_of(status, "\nState:\t");
    task->group = (int)strtol(value_of(status, "\nTgid:\t"), NULL, 10);
    task->tracer = (int)strtol(value_of(status, "\nTracerPid:\t"), NULL, 10);
    task->switches = strtoul(value_of(status, "\nvoluntary_ctxt_switches:\t"), NULL, 10) +
                     strtoul(value_of(status, "\nnonvoluntary_ctxt_switches:\t"), NULL, 10);
    return task->state != 'Z' && task->state != 'X';
}

/* The line is "running", "-1 RSP RIP", or a system call's number, six arguments, RSP and RIP. */
bool task_sleeping_registers(const struct task *task, struct unspool_snapshot *snapshot,
                             long *number)
{
    static const int order[] = {UNSPOOL_RDI, UNSPOOL_RSI, UNSPOOL_RDX, UNSPOOL_R10,
                                UNSPOOL_R8,  UNSPOOL_R9,  UNSPOOL_RSP, UNSPOOL_RIP};
    enum { ARGUMENTS = 6, FIELDS = COUNT_OF(order) };
    char line[256], *rest;
    if (!read_text(task->syscall_fd, line, sizeof line))
        return false;
    *number = strtol(line, &rest, 10);
    if (rest == line)
        return false;
    *snapshot = (struct unspool_snapshot){0};
    for (int i = *number < 0 ? ARGUMENTS : 0; i < FIELDS; i++) {
        snapshot->regs[order[i]] = strtoull(rest, &rest, 16);
        snapshot->known |= 1U << order[i];
    }
    return snapshot->regs[UNSPOOL_RIP];
}
