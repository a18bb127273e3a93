#include "remote/process.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "common/hash.h"
#include "remote/placement.h"

enum { PROC_PATH_MAX = 80 };

static const char *proc_path(char path[PROC_PATH_MAX], int pid, const char *file)
{
    snprintf(path, PROC_PATH_MAX, "/proc/%d/%s", pid, file);
    return path;
}

static size_t peek_words(int pid, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint8_t word[8] = {0};
        size_t skipped = (address + done) % sizeof word;
        size_t count = MIN(sizeof word - skipped, size - done);
        if (sys_call(SYS_ptrace, PTRACE_PEEKDATA, pid, (long)(address + done - skipped), (long)word,
                     0, 0))
            break;
        memcpy(buffer + done, word + skipped, count);
        done += count;
    }
    return done;
}

size_t usp_process_read(int pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec to = {buffer, size}, from = {(void *)address, size};
    long count = sys_call(SYS_process_vm_readv, pid, (long)&to, 1, (long)&from, 1, 0);
    if (count >= 0 || count == -EFAULT || count == -ESRCH)
        return MAX(count, 0);

    char path[PROC_PATH_MAX];
    int fd = sys_open(proc_path(path, pid, "mem"));
    if (fd < 0)
        return peek_words(pid, address, buffer, size);
    count = sys_pread(fd, buffer, size, address);
    sys_close(fd);
    return MAX(count, 0);
}

static size_t read_memory(void *arg, uint64_t address, void *buffer, size_t size)
{
    return usp_process_read((int)(intptr_t)arg, address, buffer, size);
}

/* The whole of /proc/PID/maps, terminated. Returns -ESRCH if it is empty. */
static int read_maps(int pid, char **text)
{
    char path[PROC_PATH_MAX];
    int fd = sys_open(proc_path(path, pid, "maps"));
    if (fd < 0)
        return fd == -ENOENT ? -ESRCH : fd;
    char *bytes = NULL;
    size_t size = 0, capacity = 0;
    long count;
    do {
        if (capacity - size <= PAGE_BYTES) {
            capacity = 2 * capacity + 4 * PAGE_BYTES;
            char *larger = realloc(bytes, capacity);
            count = -ENOMEM;
            if (!larger)
                break;
            bytes = larger;
        }
        count = sys_call(SYS_read, fd, (long)(bytes + size), (long)(capacity - size - 1), 0, 0, 0);
        size += MAX(count, 0);
    } while (count > 0 || count == -EINTR);
    sys_close(fd);
    if (count < 0 || !size) {
        free(bytes);
        return count < 0 ? (int)count : -ESRCH;
    }
    bytes[size] = '\0';
    *text = bytes;
    return 0;
}

/* A main thread that has called pthread_exit has no memory, though the others do. */
static int read_maps_of_any_thread(int *pid, char **text)
{
    int error = read_maps(*pid, text);
    char path[PROC_PATH_MAX];
    DIR *tasks = error ? opendir(proc_path(path, *pid, "task")) : NULL;
    if (!tasks)
        return error;
    for (const struct dirent *entry; error && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !read_maps(tid, text)) {
            *pid = tid;
            error = 0;
        }
    }
    closedir(tasks);
    return error;
}

/* The kernel escapes line breaks in a path, and nothing else. */
static void unescape(char *name)
{
    for (char *at = name; (at = strstr(at, "\\012")); at++) {
        *at = '\n';
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

/* start-end rwxp offset major:minor inode name */
static bool parse_line(char *line, struct area *area)
{
    *area = (struct area){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    area->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, sizeof " rwxp") < sizeof " rwxp")
        return false;
    area->use = line[3] == 'x' ? AREA_CODE : AREA_DATA;
    area->offset = strtoull(line + sizeof " rwxp", &line, 16);
    unsigned long major_number = strtoul(line, &line, 16);
    if (*line != ':')
        return false;
    unsigned long minor_number = strtoul(line + 1, &line, 16);
    area->device = makedev(major_number, minor_number);
    area->inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    unescape(line);
    area->name = *line ? line : NULL;
    return area->start < area->end;
}

/* The areas point into the text. Null if there is no memory. */
static struct area *parse_maps(char *text, size_t *count)
{
    size_t lines = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        lines++;
    struct area *areas = malloc(lines * sizeof *areas);
    *count = 0;
    for (char *line; areas && (line = strsep(&text, "\n"));) {
        struct area area;
        if (!parse_line(line, &area))
            continue;
        /* The process may change its mappings between two of our reads: the later line wins. */
        while (*count && areas[*count - 1].start >= area.start)
            --*count;
        if (*count)
            areas[*count - 1].end = MIN(areas[*count - 1].end, area.start);
        areas[(*count)++] = area;
    }
    return areas;
}

/* Takes `path` if it leads to the file that is mapped. overlayfs and btrfs give stat another device
 * than the maps, and a file may have been replaced by its like, so the headers count too. */
static bool try_file(struct mapped_file *file, const char *path, const struct area *area,
                     const struct identity *seen)
{
    if (usp_mapped_file_set_file(file, path))
        return false;
    bool is_same_inode = file->pinned->stamp.inode == area->inode;
    if (seen ? usp_identity_agrees(&file->module->identity, seen) &&
                   (is_same_inode || seen->build_id.size)
             : is_same_inode)
        return true;
    usp_mapped_file_refuse(file, -ESTALE);
    return false;
}

static void bind_area(const struct placement *placement, const struct area *area,
                      const struct identity *seen, struct mapped_file *file)
{
    int pid = file->pid = (int)(intptr_t)placement->memory.arg;
    char path[PROC_PATH_MAX + PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/root%s", pid, area->name);
    if (try_file(file, path, area, seen))
        return;
    int error = file->error;
    /* Of a process that has called chroot, the maps give paths from our root. */
    if (try_file(file, area->name, area, seen))
        return;
    /* This one needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start,
             area->end);
    if (try_file(file, path, area, seen) || try_file(file, proc_path(path, pid, "exe"), area, seen))
        return;

    file->error = error;
    if (seen) {
        /* The inode of a deleted file is soon given to another. */
        uint64_t distinction = hash_word(area->device, area->inode);
        if (!seen->build_id.size)
            distinction = hash_word(hash_word(distinction, pid), area->start);
        usp_mapped_file_set_loaded(file, seen, distinction);
    }
}

static bool is_foreign(int pid, uint16_t machine)
{
    char path[PROC_PATH_MAX];
    struct image_file program;
    int error = usp_image_file_open(&program, proc_path(path, pid, "exe"));
    if (!error)
        usp_image_file_close(&program);
    return error ? error == -UNSPOOL_EFOREIGN : program.elf.machine != machine;
}

int usp_process_load(struct unspool_space *space, int pid)
{
    char *text = NULL;
    int error = pid > 0 ? read_maps_of_any_thread(&pid, &text) : -ESRCH;
    if (error)
        return error;
    struct placement placement = {.memory = {read_memory, (void *)(intptr_t)pid},
                                  .machine = space->arch->machine,
                                  .bind = bind_area};
    struct area *areas = parse_maps(text, &placement.count);
    placement.areas = areas;
    if (!areas)
        error = -ENOMEM;
    else if (is_foreign(pid, placement.machine))
        error = -UNSPOOL_EFOREIGN;
    else
        error = usp_placement_apply(&placement, space);
    free(areas);
    free(text);
    return error;
}
