#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct text {
    struct text *next;
    char bytes[];
};

static struct text *texts;
static char scratch[PATH_MAX];
static char build[PATH_MAX];
static const char *job_file, *error_file, *witness;
static volatile sig_atomic_t interrupted;

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("unspool-bench: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(2);
}

const char *text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    struct text *made = malloc(sizeof *made + size);
    if (!made)
        die("out of memory");
    va_start(args, format);
    vsnprintf(made->bytes, size, format, args);
    va_end(args);
    made->next = texts;
    texts = made;
    return made->bytes;
}

void words_add(struct words *words, const char *const *more)
{
    for (; *more; more++) {
        if (words->count == MAX_WORDS)
            die("a command may have at most %d words", MAX_WORDS);
        words->word[words->count++] = *more;
    }
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

const char *scratch_path(const char *name)
{
    return text("%s/%s", scratch, name);
}

const char *build_path(const char *name)
{
    return text("%s/%s", build, name);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void on_interrupt(int number)
{
    interrupted = number;
}

static void find_build(void)
{
    if (!realpath("/proc/self/exe", build))
        die("cannot find its own folder: %s", strerror(errno));
    for (int up = 0; up < 2; up++) {
        char *slash = strrchr(build, '/');
        if (slash)
            *slash = 0;
    }
    if (strpbrk(build, " :"))
        die("LD_PRELOAD cannot name a path with a space or colon: build outside %s", build);
    witness = build_path("bench/.libs/witness.so");
    if (access(witness, R_OK))
        die("%s is missing: run make, with shared libraries enabled", witness);
}

void system_start(void)
{
    find_build();
    const char *temporary = getenv("TMPDIR");
    const char *pattern =
        text("%s/unspool-bench.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp((char *)pattern) || !realpath(pattern, scratch))
        die("cannot make %s: %s", pattern, strerror(errno));
    atexit(remove_scratch);
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);

    /* Either could put the drop-in in the place of the system's libunwind. */
    unsetenv("LD_LIBRARY_PATH");
    unsetenv("LD_PRELOAD");
    /* perf and eu-stack would ask a server for debug files. */
    unsetenv("DEBUGINFOD_URLS");
    error_file = scratch_path("stderr");
    job_file = scratch_path("job");
    setenv(JOB_VARIABLE, job_file, 1);
    close(creat(job_file, 0600));
    job_reset();
    if (!job_attach())
        die("cannot map %s: %s", job_file, strerror(errno));
}

void job_reset(void)
{
    if (truncate(job_file, 0) || truncate(job_file, sizeof *job))
        die("cannot write %s: %s", job_file, strerror(errno));
}

void command_choose_libunwind(struct command *command, const char *library)
{
    int length = (int)(strrchr(library, '/') - library);
    WORDS_ADD(&command->env, text("LD_LIBRARY_PATH=%.*s", length, library));
}

static void redirect(int fd, const char *path, int flags)
{
    int opened = open(path, flags, 0600);
    if (opened < 0 || dup2(opened, fd) < 0)
        _exit(126);
    close(opened);
}

int command_start(const struct command *command)
{
    if (!command->argv.word[0])
        die("a command is empty");
    pid_t pid = fork();
    if (pid < 0)
        die("cannot start a process: %s", strerror(errno));
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    redirect(STDIN_FILENO, command->input ? command->input : "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, command->output ? command->output : "/dev/null",
             O_WRONLY | O_CREAT | O_TRUNC);
    redirect(STDERR_FILENO, error_file, O_WRONLY | O_CREAT | O_TRUNC);
    for (int i = 0; i < command->env.count; i++)
        putenv((char *)command->env.word[i]);
    setenv("LD_PRELOAD",
           text("%s:%s", command->preload ? command->preload : "",
                command->unwitnessed ? "" : witness),
           1);
    execvp(command->argv.word[0], (char **)command->argv.word);
    dprintf(STDERR_FILENO, "%s: %s\n", command->argv.word[0], strerror(errno));
    _exit(127);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

struct usage command_wait(int pid)
{
    struct rusage used;
    int status;
    while (!interrupted && wait4(pid, &status, 0, &used) < 0)
        if (errno != EINTR)
            die("cannot wait for a process: %s", strerror(errno));
    if (interrupted)
        exit(128 + interrupted); /* the child dies with us */
    return (struct usage){0, seconds_of(used.ru_utime) + seconds_of(used.ru_stime), status};
}

struct usage command_run(const struct command *command)
{
    double start = now();
    struct usage usage = command_wait(command_start(command));
    usage.wall_seconds = now() - start;
    return usage;
}

/* The start of a file, with control bytes other than line ends made harmless. */
static const char *file_start(const char *path)
{
    char bytes[2048];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (file)
        fclose(file);
    while (size && bytes[size - 1] == '\n')
        size--;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)bytes[i] < ' ' && bytes[i] != '\n')
            bytes[i] = ' ';
    return text("%.*s", (int)size, bytes);
}

const char *command_errors(void)
{
    return file_start(error_file);
}

const char *first_line(const char *const *argv)
{
    struct command command = {.output = scratch_path("line"), .unwitnessed = true};
    words_add(&command.argv, argv);
    if (command_run(&command).status)
        return NULL;
    const char *all = file_start(command.output);
    return *all ? text("%.*s", (int)strcspn(all, "\n"), all) : NULL;
}
