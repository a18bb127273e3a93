#include "cli/record/program.h"
#include "cli/alloc.h"
#include "cli/machine.h"
#include "cli/record/sampler/channel.h"
#include "cli/text.h"
#include "common/compiler.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_INTERPRETERS = 4 };

#ifdef __GLIBC__
#define BUILT_FOR_MUSL false
#else
#define BUILT_FOR_MUSL true
#endif

static bool is_runnable(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

static void search(const char *name, char *path)
{
    const char *list = getenv("PATH");
    struct stat status;
    for (list = list ? list : "/bin:/usr/bin"; !strchr(name, '/'); list++) {
        int length = (int)strcspn(list, ":");
        snprintf(path, PATH_MAX, "%.*s%s/%s", length, list, length ? "" : ".", name);
        list += length;
        if (is_runnable(path, &status) || !*list)
            return;
    }
    snprintf(path, PATH_MAX, "%s", name);
}

static const char *privilege(const char *path, const struct stat *status)
{
    if (status->st_mode & S_ISUID && status->st_uid != getuid())
        return "is setuid";
    if (status->st_mode & S_ISGID && status->st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static bool is_loader(const char *path)
{
    const char *name = base_name(path);
    return strncmp(name, "ld", 2) == 0 && strstr(name, ".so");
}

static bool is_go(int fd, const Elf64_Phdr *notes)
{
    char bytes[1024];
    ssize_t size = pread(fd, bytes, MIN(notes->p_filesz, sizeof bytes), (off_t)notes->p_offset);
    return size > 0 && has_go_note(bytes, size);
}

static const char *examine_elf(int fd, const Elf64_Ehdr *elf, struct program *program)
{
    program->foreign =
        elf->e_ident[EI_CLASS] != ELFCLASS64 || elf->e_machine != host_machine()->number;
    if (program->foreign) {
        program->remedy = USE_PERF_ALONE;
        return "is not a 64-bit program of this machine";
    }
    for (unsigned i = 0; i < elf->e_phnum; i++) {
        Elf64_Phdr header;
        if (pread(fd, &header, sizeof header, (off_t)(elf->e_phoff + i * sizeof header)) !=
            sizeof header)
            return NULL;
        program->is_go |= header.p_type == PT_NOTE && is_go(fd, &header);
        if (header.p_type == PT_INTERP &&
            pread(fd, program->loader, PATH_MAX - 1, (off_t)header.p_offset) > 0)
            program->foreign = (strstr(program->loader, "ld-musl") != NULL) != BUILT_FOR_MUSL;
    }
    const char *obstacle = program->foreign ? "uses another C library than unspool"
                           : !program->loader[0] && !is_loader(program->path)
                               ? "is statically linked"
                               : NULL;
    /* Go preempts with signals, and ours would keep finding it in their aftermath. */
    program->is_for_outside = obstacle || program->is_go;
    return obstacle;
}

/* Returns true if the file is a script, whose interpreter has taken its place. */
static bool examine_file(struct program *program)
{
    struct stat status;
    if (!is_runnable(program->path, &status))
        return false;

    union {
        Elf64_Ehdr elf;
        char line[256];
    } head = {.line = ""};
    int fd = open(program->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = fd >= 0 && read(fd, head.line, sizeof head.line - 1) > 0;
    bool is_script = is_read && strncmp(head.line, "#!", 2) == 0;
    if (is_script) {
        const char *name = head.line + 2 + strspn(head.line + 2, " \t");
        snprintf(program->path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
    } else {
        program->obstacle = privilege(program->path, &status);
        if (program->obstacle)
            program->remedy = "start it by itself, and attach to it as root with -p";
        else if (memcmp(head.line, ELFMAG, SELFMAG) == 0)
            program->obstacle = examine_elf(fd, &head.elf, program);
    }
    if (fd >= 0)
        close(fd);
    return is_script;
}

void program_examine(const char *name, struct program *program)
{
    *program = (struct program){0};
    search(name, program->path);
    for (int level = 0; level <= MOST_INTERPRETERS; level++)
        if (!examine_file(program))
            break;
}

bool program_is_for_outside(const char *path)
{
    struct program program;
    program_examine(path, &program);
    return program.is_for_outside;
}

bool process_is_for_outside(int pid)
{
    char path[32], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    /* A loader that was run as the command is known by its name. */
    return program_is_for_outside(path) && readlink(path, target, sizeof target - 1) > 0 &&
           !is_loader(target);
}

char *program_explain(const struct program *program)
{
    return xformat("%s %s, so it cannot be sampled; %s", program->path, program->obstacle,
                   program->remedy);
}

void program_failed(const char *name, int error)
{
    notice("cannot run %s: %s", name, strerror(error));
    exit(error == ENOENT ? 127 : 126);
}
