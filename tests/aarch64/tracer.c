/* A client of libunwind-ptrace: prints the names in the stack of each thread of a process. */
#include <dirent.h>
#include <libunwind-ptrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static int print_stack(unw_addr_space_t space, pid_t tid)
{
    unw_cursor_t cursor;
    char name[128];
    if (ptrace(PTRACE_ATTACH, tid, NULL, NULL) || waitpid(tid, NULL, __WALL) != tid)
        return -1;
    void *target = _UPT_create(tid);
    int result = unw_init_remote(&cursor, space, target);
    for (result = result ? result : 1; result > 0; result = unw_step(&cursor))
        printf("%s ", unw_get_proc_name(&cursor, name, sizeof name, NULL) ? "?" : name);
    putchar('\n');
    _UPT_destroy(target);
    ptrace(PTRACE_DETACH, tid, NULL, NULL);
    return result;
}

int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task", argv[argc - 1]);
    DIR *tasks = opendir(path);
    if (!tasks)
        return 1;
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    int failures = 0;
    for (const struct dirent *task; (task = readdir(tasks));)
        if (*task->d_name != '.')
            failures += print_stack(space, (pid_t)strtol(task->d_name, NULL, 10)) != 0;
    closedir(tasks);
    return failures;
}
