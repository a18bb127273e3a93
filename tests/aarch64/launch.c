/* Preloaded into the host's shells and tools, this lets them start aarch64 programs, under
 * qemu-aarch64, with no change to the system. The loader's variables are meant for those programs,
 * so they travel under other names until one starts. `env -u LD_PRELOAD` turns all this off. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DISGUISE "GUEST_"

static bool is_guest(const char *path)
{
    Elf64_Ehdr header = {0};
    int fd = strchr(path, '/') ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_read = fd >= 0 && read(fd, &header, sizeof header) == sizeof header;
    if (fd >= 0)
        close(fd);
    return is_read && !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine == EM_AARCH64;
}

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

static char *joined(const char *first, const char *second)
{
    char *text;
    if (asprintf(&text, "%s%s", first, second) < 0)
        abort();
    return text;
}

static int launch(const char *call, const char *path, char *const *argv, char *const *envp)
{
    Dl_info self;
    dladdr((void *)launch, &self);
    char *preload = joined("LD_PRELOAD=", self.dli_fname);
    size_t room = count_of(argv) + 2 * count_of(envp) + 8, argc = 0, envc = 0;
    char *args[room], *env[room];
    bool is_emulated = is_guest(path), is_wanted = false;

    args[argc++] = "qemu-aarch64";
    for (char *const *entry = envp; *entry; entry++) {
        bool is_disguised = !strncmp(*entry, DISGUISE "LD_", strlen(DISGUISE "LD_"));
        is_wanted |= !strncmp(*entry, "LD_PRELOAD=", strlen("LD_PRELOAD="));
        if (!strcmp(*entry, preload))
            continue;
        if (is_emulated && (is_disguised || !strncmp(*entry, "LD_", 3))) {
            args[argc++] = "-E";
            args[argc++] = *entry + (is_disguised ? strlen(DISGUISE) : 0);
        } else {
            env[envc++] = strncmp(*entry, "LD_", 3) ? *entry : joined(DISGUISE, *entry);
        }
    }
    env[envc++] = is_emulated ? NULL : preload;
    env[envc] = NULL;
    args[argc++] = (char *)path;
    memcpy(args + argc, argv + 1, count_of(argv) * sizeof *argv);

    int (*next)(const char *, char *const *, char *const *) =
        dlsym(RTLD_NEXT, is_emulated ? "execvpe" : call);
    return is_emulated ? next(*args, args, env) : next(path, argv, is_wanted ? env : envp);
}

int execve(const char *path, char *const argv[], char *const envp[])
{
    return launch("execve", path, argv, envp);
}

int execv(const char *path, char *const argv[])
{
    return launch("execve", path, argv, environ);
}

int execvp(const char *file, char *const argv[])
{
    return launch("execvpe", file, argv, environ);
}
