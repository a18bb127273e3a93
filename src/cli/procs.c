#include "cli/procs.h"
#include "cli/alloc.h"
#include "cli/text.h"

#include <dirent.h>
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_BYTES = 80 };

void ids_add(struct ids *ids, int id)
{
    ids->list = xreserve(ids->list, &ids->capacity, ids->count + 1, sizeof id);
    ids->list[ids->count++] = id;
}

bool ids_have(const struct ids *ids, int id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->list[i] == id)
            return true;
    return false;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

void procs_threads(int pid, struct ids *ids)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (number(entry->d_name) > 0)
            ids_add(ids, number(entry->d_name));
    closedir(folder);
}

static FILE *open_file(int pid, int tid, const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return fopen(path, "re");
}

void procs_children(int pid, int tid, struct ids *ids)
{
    FILE *file = open_file(pid, tid, "children");
    if (!file)
        return;
    for (char word[16]; fscanf(file, "%15s", word) == 1;)
        ids_add(ids, number(word));
    fclose(file);
}

void procs_descendants(int pid, struct ids *ids)
{
    struct ids threads = {0};
    for (size_t next = ids->count;; pid = ids->list[next++]) {
        threads.count = 0;
        procs_threads(pid, &threads);
        for (size_t i = 0; i < threads.count; i++)
            procs_children(pid, threads.list[i], ids);
        if (next == ids->count)
            break;
    }
    free(threads.list);
}

/* The kernel escapes line breaks and backslashes. */
static void copy_name(struct status *status, const char *text)
{
    for (size_t i = 0; i < sizeof status->name - 1 && *text && *text != '\n'; i++, text++) {
        bool is_escaped = text[0] == '\\' && (text[1] == 'n' || text[1] == '\\');
        text += is_escaped;
        status->name[i] = (char)(is_escaped && *text == 'n' ? '\n' : *text);
    }
}

static void take_field(struct status *status, const char *label, const char *value)
{
    if (!strcmp(label, "Name:"))
        copy_name(status, value);
    else if (!strcmp(label, "State:"))
        status->state = *value;
    else if (!strcmp(label, "Tgid:"))
        status->process = number(value);
    else if (!strcmp(label, "Threads:"))
        status->threads = number(value);
    else if (!strcmp(label, "TracerPid:"))
        status->tracer = number(value);
    else if (!strcmp(label, "NSpid:"))
        status->own_id = number(strrchr(value, '\t') ? strrchr(value, '\t') : value);
    else if (!strcmp(label, "Uid:"))
        status->user = strtoul(value, NULL, 10);
    else if (!strcmp(label, "Seccomp:"))
        status->has_seccomp = number(value);
    else if (!strcmp(label, "voluntary_ctxt_switches:"))
        status->sleeps = strtoull(value, NULL, 10);
    else if (!strcmp(label, "nonvoluntary_ctxt_switches:"))
        status->preemptions = strtoull(value, NULL, 10);
}

bool procs_status(int pid, int tid, struct status *status)
{
    *status = (struct status){.own_id = tid};
    FILE *file = open_file(pid, tid, "status");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *value = line, *label = strsep(&value, "\t");
        if (value)
            take_field(status, label, value);
    }
    free(line);
    fclose(file);
    return status->state;
}

/* The kernel leaves the path that was given to exec at the top of the stack. */
static bool read_exec_path(int pid, char path[PATH_MAX])
{
    Elf64_auxv_t entry = {0};
    FILE *file = open_file(pid, pid, "auxv");
    if (!file)
        return false;
    while (entry.a_type != AT_EXECFN && fread(&entry, sizeof entry, 1, file) == 1)
        continue;
    fclose(file);
    if (entry.a_type != AT_EXECFN || !(file = open_file(pid, pid, "mem")))
        return false;
    ssize_t size = pread(fileno(file), path, PATH_MAX, (off_t)entry.a_un.a_val);
    fclose(file);
    return size > 0 && *path && memchr(path, '\0', size);
}

static bool read_file_path(int pid, char path[PATH_MAX])
{
    char link[PATH_BYTES];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    if (size <= 0)
        return false;
    path[size] = '\0';
    char *deleted = strstr(path, " (deleted)");
    if (deleted)
        *deleted = '\0';
    return true;
}

void procs_program(int pid, char *name, size_t size)
{
    char path[PATH_MAX];
    struct status status;
    if (read_exec_path(pid, path) || read_file_path(pid, path))
        *stpncpy(name, base_name(path), size - 1) = '\0';
    else if (procs_status(pid, pid, &status))
        *stpncpy(name, status.name, size - 1) = '\0';
}

bool procs_is_alive(int pid)
{
    /* The first thread may end before the others. */
    struct status status;
    return procs_status(pid, pid, &status) && (!strchr("ZX", status.state) || status.threads > 1);
}

int procs_setting(const char *name, int absent)
{
    char path[PATH_BYTES], word[16];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    FILE *file = fopen(path, "re");
    if (!file)
        return absent;
    int value = fgets(word, sizeof word, file) ? number(word) : absent;
    fclose(file);
    return value;
}

static uint32_t namespace_at(const char *folder)
{
    char path[PATH_BYTES];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%s/ns/pid", folder);
    return stat(path, &status) ? 0 : (uint32_t)status.st_ino;
}

int procs_translate(int own_id, uint32_t namespace_inode)
{
    if (namespace_inode == namespace_at("self"))
        return own_id;
    struct ids family = {0};
    int found = 0;
    procs_descendants(getpid(), &family);
    for (size_t i = 0; i < family.count && !found; i++) {
        int pid = family.list[i];
        char folder[16];
        struct status status;
        snprintf(folder, sizeof folder, "%d", pid);
        if ((!namespace_inode || namespace_at(folder) == namespace_inode) &&
            procs_status(pid, pid, &status) && status.own_id == own_id)
            found = pid;
    }
    free(family.list);
    return found || namespace_inode ? found : own_id;
}
