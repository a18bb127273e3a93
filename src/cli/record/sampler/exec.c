/* Staying preloaded across exec, when a program gives its child an environment of its own. These
 * calls may follow vfork, so they allocate on the stack. The kernel itself deletes the timers, and
 * any signal of theirs that is pending. */
#include "sampler.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

/* Headers before Linux 3.19 lack it. */
#if !defined(SYS_execveat) && defined(__x86_64__)
#define SYS_execveat 322
#endif

/* A call to any of the functions that run a program. */
struct request {
    enum hidden_call call;
    const char *path;
    char *const *argv;
    int fd, flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* A copy: programs overwrite their first environment to set their title. */
static char channel_entry[64];
static const char *library = "";

void exec_start(const char *setting)
{
    Dl_info info;

    snprintf(channel_entry, sizeof channel_entry, CHANNEL_VARIABLE "=%s", setting);
    if (dladdr(channel_entry, &info))
        library = info.dli_fname;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int call_next(const struct request *r, char *const *envp)
{
    switch (r->call) {
    case CALL_execve:
        return NEXT(execve)(r->path, r->argv, envp);
    case CALL_execvpe:
        return NEXT(execvpe)(r->path, r->argv, envp);
    case CALL_fexecve:
        return NEXT(fexecve)(r->fd, r->argv, envp);
    case CALL_posix_spawn:
        return NEXT(posix_spawn)(r->pid, r->path, r->actions, r->attributes, r->argv, envp);
    case CALL_posix_spawnp:
        return NEXT(posix_spawnp)(r->pid, r->path, r->actions, r->attributes, r->argv, envp);
    default:
        return (int)syscall(SYS_execveat, r->fd, r->path, r->argv, envp, r->flags);
    }
}

static int run(struct request request, char *const *envp)
{
    if (!channel || channel->closed)
        return call_next(&request, envp);
    if (request.path && request.call != CALL_COUNT)
        send_name(PACKET_EXEC, request.path);

    const char *others = "";
    bool has_channel = false;
    size_t count = 0, kept = 0;

    for (; envp && envp[count]; count++) {
        if (starts_with(envp[count], CHANNEL_VARIABLE "=")) {
            has_channel = true;
            if (request.path && strcmp(envp[count], channel_entry) != 0)
                send_name(PACKET_NESTED, request.path);
        }
        if (starts_with(envp[count], PRELOAD))
            others = envp[count] + strlen(PRELOAD);
    }

    bool has_library = strstr(others, library) != NULL;

    if (has_channel && has_library)
        return call_next(&request, envp);

    char *entries[count + 3];
    char preload[sizeof PRELOAD + strlen(library) + 1 + strlen(others)];

    for (size_t i = 0; i < count; i++)
        if (has_library || !starts_with(envp[i], PRELOAD))
            entries[kept++] = envp[i];
    if (!has_library) {
        stpcpy(stpcpy(stpcpy(stpcpy(preload, PRELOAD), library), *others ? ":" : ""), others);
        entries[kept++] = preload;
    }
    if (!has_channel)
        entries[kept++] = channel_entry;
    entries[kept] = NULL;
    return call_next(&request, entries);
}

static int run_list(enum hidden_call call, const char *path, const char *first, va_list rest,
                    bool has_envp)
{
    size_t count = 0;
    va_list copy;

    va_copy(copy, rest);
    for (const char *arg = first; arg; arg = va_arg(copy, const char *))
        count++;
    va_end(copy);

    char *argv[count + 1];

    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return run((struct request){.call = call, .path = path, .argv = argv},
               has_envp ? va_arg(rest, char **) : environ);
}

#define LIST_CALL(name, call, has_envp)                           \
    INTERPOSED int name(const char *path, const char *first, ...) \
    {                                                             \
        va_list rest;                                             \
        va_start(rest, first);                                    \
        int result = run_list(call, path, first, rest, has_envp); \
        va_end(rest);                                             \
        return result;                                            \
    }

LIST_CALL(execl, CALL_execve, false)
LIST_CALL(execle, CALL_execve, true)
LIST_CALL(execlp, CALL_execvpe, false)

INTERPOSED int execve(const char *path, char *const argv[], char *const envp[])
{
    return run((struct request){.call = CALL_execve, .path = path, .argv = argv}, envp);
}

INTERPOSED int execvpe(const char *path, char *const argv[], char *const envp[])
{
    return run((struct request){.call = CALL_execvpe, .path = path, .argv = argv}, envp);
}

INTERPOSED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

INTERPOSED int execvp(const char *path, char *const argv[])
{
    return execvpe(path, argv, environ);
}

INTERPOSED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return run((struct request){.call = CALL_fexecve, .fd = fd, .argv = argv}, envp);
}

/* Older C libraries lack execveat, so it is passed straight to the kernel. */
INTERPOSED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return run((struct request){CALL_COUNT, path, argv, fd, flags, NULL, NULL, NULL}, envp);
}

INTERPOSED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const argv[],
                           char *const envp[])
{
    return run((struct request){CALL_posix_spawn, path, argv, 0, 0, pid, actions, attributes},
               envp);
}

INTERPOSED int posix_spawnp(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const argv[],
                            char *const envp[])
{
    return run((struct request){CALL_posix_spawnp, path, argv, 0, 0, pid, actions, attributes},
               envp);
}

/* system and popen take no environment, so what the program removed from its own is put back. */
static void restore_environment(void)
{
    if (channel && !channel->closed) {
        setenv("LD_PRELOAD", library, 0);
        setenv(CHANNEL_VARIABLE, strchr(channel_entry, '=') + 1, 0);
    }
}

INTERPOSED int system(const char *command)
{
    restore_environment();
    return NEXT(system)(command);
}

INTERPOSED FILE *popen(const char *command, const char *mode)
{
    restore_environment();
    return NEXT(popen)(command, mode);
}
