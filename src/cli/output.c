#include "cli/output.h"
#include "cli/alloc.h"
#include "cli/text.h"
#include "common/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40, PROC_MAGIC = 0x9fa0, BUFFER_SIZE = 1 << 16 };

/* The unfinished file, to be removed if the command ends first. */
static char *volatile temporary;

static void remove_temporary(void)
{
    if (temporary)
        unlink(temporary);
}

static void remove_and_raise(int number)
{
    remove_temporary();
    raise(number);
}

static void guard_temporary(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
    struct sigaction action = {.sa_handler = remove_and_raise, .sa_flags = SA_RESETHAND}, former;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &former) == 0 && former.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead, and is reported */
    atexit(remove_temporary);
}

static _Noreturn void refuse(const struct output *output)
{
    die("cannot write %s: %s; choose another file with -o", output->name, strerror(errno));
}

static char *sibling(const char *path, const char *name)
{
    return xformat("%.*s%s", (int)(base_name(path) - path), path, name);
}

static bool lies_in_proc(const char *path)
{
    struct statfs status;
    char *directory = sibling(path, ".");
    bool in_proc = statfs(directory, &status) == 0 && status.f_type == PROC_MAGIC;
    free(directory);
    return in_proc;
}

/* Unlike realpath, it accepts a link to a file that does not exist yet, and stops at the links in
 * /proc, which stand for open files. */
static char *follow_links(const struct output *output)
{
    char *path = xstrdup(output->name);
    for (int links = 0; links < MOST_LINKS; links++) {
        char text[PATH_MAX];
        ssize_t length = readlink(path, text, sizeof text - 1);
        if (length < 0 || lies_in_proc(path))
            return path;
        text[length] = '\0';
        char *next = text[0] == '/' ? xstrdup(text) : sibling(path, text);
        free(path);
        path = next;
    }
    errno = ELOOP;
    refuse(output);
}

static int open_stream(const char *path, const struct stat *status)
{
    /* Share the position of a descriptor of ours, so that ">> log" and sockets work. */
    struct stat ours;
    int fd = (int)strtol(base_name(path), NULL, 10);
    if (!lies_in_proc(path) || fstat(fd, &ours) != 0 || ours.st_dev != status->st_dev ||
        ours.st_ino != status->st_ino)
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return fcntl(fd, F_DUPFD_CLOEXEC, 3);
    errno = EBADF;
    return -1;
}

static int create_temporary(const struct output *output)
{
    char *path = sibling(output->target, ".unspool-XXXXXX");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        refuse(output);
    temporary = path;
    return fd;
}

static void forget_temporary(void)
{
    char *path = temporary;
    temporary = NULL;
    free(path);
}

void output_prepare(struct output *output, const char *path)
{
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct output){.name = "standard output"};
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        if (output->fd < 0)
            refuse(output);
        return;
    }
    if (!*path)
        die("the output file's name is empty; give -o a path");

    *output = (struct output){.name = path, .fd = -1};
    output->target = follow_links(output);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        refuse(output);
    if (exists && (!S_ISREG(status.st_mode) || lies_in_proc(output->target))) {
        output->fd = open_stream(output->target, &status);
        if (output->fd < 0)
            refuse(output);
        free(output->target);
        output->target = NULL;
        return;
    }
    if (exists && access(path, W_OK) != 0)
        refuse(output);
    close(create_temporary(output));
    remove_temporary();
    forget_temporary();
}

/* Gives a new file the owner and mode that writing in place would have. */
static void inherit(int fd, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        status.st_mode = 0666 & ~mask;
    } else if (fchown(fd, status.st_uid, status.st_gid) != 0 &&
               fchown(fd, -1, status.st_gid) != 0) {
        status.st_mode &= ~S_IRWXG; /* those rights were meant for another group */
    }
    fchmod(fd, status.st_mode & 0777);
}

FILE *output_begin(struct output *output)
{
    static char buffer[BUFFER_SIZE];
    progress_clear();
    if (output->target) {
        guard_temporary();
        output->fd = create_temporary(output);
        inherit(output->fd, output->target);
    }
    output->file = fdopen(output->fd, "w");
    if (!output->file)
        refuse(output);
    setvbuf(output->file, buffer, _IOFBF, sizeof buffer);
    return output->file;
}

void output_commit(struct output *output)
{
    if (fflush(output->file) != 0 || ferror(output->file))
        refuse(output);
    /* A power cut must not leave an empty file in place of a good one. */
    if (output->target && access(output->target, F_OK) == 0 && fdatasync(output->fd) != 0 &&
        errno != EINVAL)
        refuse(output);
    if (fclose(output->file) != 0)
        refuse(output);
    if (output->target && rename(temporary, output->target) != 0)
        refuse(output);
    forget_temporary();
    free(output->target);
    output->target = NULL;
}
