/* inspect WAY[,WAY...] PROGRAM [ARGUMENT...]: starts target.c's program, unwinds it from outside in
 * each way, and compares addresses and names with what it wrote.
 *
 *   pid       open the process            maps      map its executable files, as perf lists them
 *   core      have it dump core           gcore     have gdb write one
 *
 * A kernel's core is also unwound without its NT_FILE, unless $NEEDS_FILES is set. If the target
 * has a $PWD, that core is moved first. $LACKS_FILES says that the kernel should have left it out.
 *
 * $ONCE_READY is a command to run first, and $ONCE_OPEN one to run when the process has been
 * opened. $FIRST_MODULE is where a core's first frame must be. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool.h>

#include "support/host.h"
#include "support/machine.h"

enum { FRAMES = 64, CANNOT_RUN = 77 };

#define UNWIND ON_HOST(unspool_space_unwind, unspool_space_unwind_state)

static struct {
    uint64_t address;
    char name[64];
} truth[FRAMES];
static int depth, pid, to_target;

static _Noreturn void quit(int status, const char *why, const char *detail)
{
    printf("%s%s\n", why, detail);
    exit(status);
}

/* The status after a failed system call: only a refusal is the machine's doing. */
static int status_for_errno(void)
{
    return errno == EPERM || errno == EACCES || errno == ENOSYS ? CANNOT_RUN : 1;
}

static void must(int error)
{
    if (error < 0)
        quit(1, "failed: ", unspool_error_text(error));
}

static void run_hook(const char *variable)
{
    const char *command = getenv(variable);
    if (command && system(command))
        quit(1, "failed: ", command);
}

static FILE *open_proc(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        int status = status_for_errno();
        snprintf(path, sizeof path, "/proc/self/%s", name);
        quit(access(path, F_OK) ? CANNOT_RUN : status, "cannot open the target's ", name);
    }
    return file;
}

static void start(char **command)
{
    int input[2], output[2], status;
    if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
        quit(1, "no pipe", "");
    pid = fork();
    if (!pid) {
        struct rlimit limit;
        getrlimit(RLIMIT_CORE, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_CORE, &limit);
        dup2(input[0], 0);
        dup2(output[1], 1);
        execvp(command[0], command);
        _exit(1);
    }
    close(output[1]);
    to_target = input[1];
    FILE *notes = fdopen(output[0], "r");
    /* Not to the end of the pipe: a command that wraps the target may hold it open. */
    while (depth < FRAMES &&
           fscanf(notes, "%" SCNx64 " %63s", &truth[depth].address, truth[depth].name) == 2)
        if (!strcmp(truth[depth++].name, "main"))
            return;
    waitpid(pid, &status, 0);
    quit(WEXITSTATUS(status) == CANNOT_RUN ? CANNOT_RUN : 1, "the target did not start", "");
}

/* Without ptrace: the kernel shows where a thread sleeps, here in read(0). */
static snapshot_t sleeping_registers(void)
{
    snapshot_t snapshot = ON_HOST({.known = 1 << HOST_PC | 1 << HOST_SP}, state_at(0, 0));
    for (char line[256];; usleep(1000)) {
        FILE *file = open_proc("syscall");
        if (!fgets(line, sizeof line, file))
            quit(status_for_errno(), "cannot read the target's registers: ", strerror(errno));
        fclose(file);
        if (sscanf(line, ON_HOST("0", "63") " 0x0 %*s %*s %*s %*s %*s %" SCNx64 " %" SCNx64,
                   &snapshot.regs[HOST_SP], &snapshot.regs[HOST_PC]) == 2)
            return snapshot;
    }
}

static void compare(unspool_space *space, const snapshot_t *snapshot, const char *way)
{
    uint64_t ips[FRAMES];
    uint8_t flags[FRAMES];
    enum unspool_end end;
    int count = UNWIND(space, snapshot, ips, flags, FRAMES, &end), matched = 0;
    const char *first_module = getenv("FIRST_MODULE");
    bool is_right = end == UNSPOOL_END_ROOT;
    char *report;
    size_t size;
    FILE *out = open_memstream(&report, &size);
    for (int i = 0; i < count; i++) {
        struct unspool_location found;
        unspool_space_locate(space, ips[i] - !!i, &found, sizeof found);
        const char *name = found.symbol ? found.symbol : "?";
        const char *module = found.module ? found.module : "?";
        fprintf(out, "  %" PRIx64 " %s in %s, flags %d\n", ips[i], name, module, flags[i]);
        is_right &= i || !first_module || !strcmp(module, first_module);
        if (matched < depth && i + 1 < count && (matched || ips[i + 1] == truth->address)) {
            /* A guess could get these frames right without the tables that are under test. */
            is_right &= ips[i + 1] == truth[matched].address && !flags[i + 1] &&
                        !strcmp(name, truth[matched].name);
            matched++;
        }
    }
    fclose(out);
    if (!is_right || matched < depth) {
        printf("%s%s; ", report, unspool_end_text(end));
        quit(1, "wrong by way of ", way);
    }
    free(report);
    unspool_space_free(space);
}

static void by_pid(void)
{
    unspool_space *space;
    snapshot_t snapshot = sleeping_registers();
    must(unspool_space_open_pid(pid, &space));
    run_hook("ONCE_OPEN");
    compare(space, &snapshot, "pid");
}

static void by_maps(void)
{
    static char stack[1 << 16];
    unspool_space *space;
    snapshot_t snapshot = sleeping_registers();
    must(unspool_space_new(&space));
    FILE *maps = open_proc("maps");
    for (char line[4400], path[4096], modes[5]; fgets(line, sizeof line, maps);) {
        uint64_t from, to, offset;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]", &from, &to,
                   modes, &offset, path) == 5 &&
            modes[2] == 'x' && *path == '/')
            must(unspool_space_map_file(space, from, to - from, offset, path, NULL, 0));
    }
    fclose(maps);
    snapshot.stack = stack;
    snapshot.stack_address = snapshot.regs[HOST_SP];
    struct iovec to = {stack, sizeof stack}, from = {(void *)snapshot.stack_address, sizeof stack};
    ssize_t size = process_vm_readv(pid, &to, 1, &from, 1, 0);
    if (size < 0)
        quit(status_for_errno(), "process_vm_readv: ", strerror(errno));
    snapshot.stack_size = size;
    compare(space, &snapshot, "maps");
}

static void compare_core(const char *path, const char *way)
{
    unspool_space *space;
    snapshot_t snapshot = ON_HOST({0}, state_at(0, 0));
    must(unspool_space_open_core(path, &space));
    if (ON_HOST(unspool_space_thread, unspool_space_thread_state)(space, 0, &snapshot) != pid)
        quit(1, "the core's first thread is not the target", "");
    compare(space, &snapshot, way);
}

/* Gives the note another type. Its name follows the type. */
static void hide_file_list(const char *path)
{
    static char head[1 << 16];
    int fd = open(path, O_RDWR | O_CLOEXEC);
    const char *type = memmem(head, pread(fd, head, sizeof head, 0), "ELIFCORE", 8);
    if (!type != !!getenv("LACKS_FILES"))
        quit(type ? CANNOT_RUN : 1, "NT_FILE is not as expected", "");
    if (type && pwrite(fd, "NONE", 4, type - head) != 4)
        quit(1, "cannot change ", path);
    close(fd);
}

static void by_core(bool is_gdb)
{
    char path[32], command[64];
    snprintf(path, sizeof path, "core.%d", pid);
    snprintf(command, sizeof command, "gcore %d >/dev/null 2>&1", pid);
    if (is_gdb ? system(command) : write(to_target, "", 1) != 1 || waitpid(pid, NULL, 0) != pid)
        quit(1, "no core was made", "");
    rename("core", path);
    if (access(path, R_OK))
        quit(is_gdb || writes_cores_here() ? 1 : CANNOT_RUN, "no core in the working directory",
             "");
    compare_core(path, "a core");
    if (is_gdb || getenv("NEEDS_FILES")) {
        unlink(path);
        return;
    }
    hide_file_list(path);
    const char *moved = getenv("PWD") ? "elsewhere/core" : path;
    mkdir("elsewhere", 0700);
    rename(path, moved);
    compare_core(moved, "a core without NT_FILE");
    unlink(moved);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        quit(1, "too few arguments", "");
    start(argv + 2);
    run_hook("ONCE_READY");
    for (const char *way; (way = strsep(&argv[1], ","));) {
        if (!strcmp(way, "pid"))
            by_pid();
        else if (!strcmp(way, "maps"))
            by_maps();
        else
            by_core(!strcmp(way, "gcore"));
    }
    close(to_target);
    waitpid(pid, NULL, 0);
    return 0;
}
