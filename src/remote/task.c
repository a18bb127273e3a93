#include "remote/task.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "common/checkers.h"

static int read_file(const struct task *task, const char *name, char **text)
{
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", task->folder, name);
    return usp_proc_read(path, text);
}

/* The kernel escapes line breaks and backslashes. */
static void copy_name(char *name, size_t size, const char *text)
{
    for (size_t i = 0; i < size - 1 && *text && *text != '\n'; i++, text++) {
        bool is_escaped = text[0] == '\\' && (text[1] == 'n' || text[1] == '\\');
        text += is_escaped;
        name[i] = (char)(is_escaped && *text == 'n' ? '\n' : *text);
    }
}

int usp_task_update(struct task *task)
{
    char *status;
    int error = read_file(task, "status", &status);
    if (error)
        return error;
    struct unspool_thread *thread = &task->thread;
    memset(thread, 0, sizeof *thread);
    copy_name(thread->name, sizeof thread->name, usp_proc_field(status, "Name:\t"));
    thread->state = *usp_proc_field(status, "\nState:\t");
    thread->tid = usp_proc_number(status, task->depth ? "\nNSpid:" : "\nPid:", task->depth);
    task->process = usp_proc_number(status, task->depth ? "\nNStgid:" : "\nTgid:", task->depth);
    thread->tracer = usp_proc_number(status, "\nTracerPid:", 0);
    task->sleeps = strtoull(usp_proc_field(status, "\nvoluntary_ctxt_switches:"), NULL, 10);
    thread->switches =
        task->sleeps + strtoull(usp_proc_field(status, "\nnonvoluntary_ctxt_switches:"), NULL, 10);
    free(status);
    return thread->state == 'Z' || thread->state == 'X' ? -ESRCH : 0;
}

static int open_task(struct task *task, int listed_pid, int listed_tid)
{
    snprintf(task->folder, sizeof task->folder, "/proc/%d/task/%d", listed_pid, listed_tid);
    return usp_task_update(task);
}

int usp_task_find(struct task *task, int pid, int tid)
{
    task->depth = usp_proc_depth();
    return task->depth ? open_task(task, usp_proc_id(pid), usp_proc_id(tid))
                       : open_task(task, pid, tid);
}

int usp_task_list(int pid, void *threads, int max, size_t size)
{
    char path[PROC_PATH_MAX];
    DIR *folder = opendir(proc_path(path, pid, "task"));
    if (!folder)
        return errno == ENOENT ? -ESRCH : -errno;
    struct task task = {.depth = usp_proc_depth()};
    int count = 0, error = -ESRCH, listed_pid = usp_proc_id(pid);
    for (const struct dirent *entry; (!error || error == -ESRCH) && (entry = readdir(folder));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        error = tid > 0 ? open_task(&task, listed_pid, tid) : -ESRCH;
        if (!error && count++ < max) {
            /* The caller may have been built against an older header, or a newer one. */
            void *slot = memset((char *)threads + (count - 1) * size, 0, size);
            memcpy(slot, &task.thread, MIN(size, sizeof task.thread));
            note_result(slot, size);
        }
    }
    closedir(folder);
    return error && error != -ESRCH ? error : count ? count : -ESRCH;
}

/* The line is "running", "-1 SP PC", or a system call's number, six arguments, SP and PC. */
bool usp_task_sleep(const struct task *task, struct sleep *sleep)
{
    char *line, *rest;
    if (read_file(task, "syscall", &line))
        return false;
    *sleep = (struct sleep){.call = strtol(line, &rest, 10)};
    for (size_t i = 0; i < COUNT_OF(sleep->arguments) && sleep->call >= 0; i++)
        sleep->arguments[i] = strtoull(rest, &rest, 16);
    sleep->sp = strtoull(rest, &rest, 16);
    sleep->pc = strtoull(rest, &rest, 16);
    free(line);
    return sleep->pc;
}
