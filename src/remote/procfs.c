#include "remote/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "common/hash.h"
#include "common/sys.h"
#include "remote/syscall.h"

const char *usp_proc_map_file(char path[PROC_PATH_MAX], int pid, uint64_t start, uint64_t end)
{
    snprintf(path, PROC_PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, usp_proc_id(pid),
             start, end);
    return path;
}

int usp_proc_read(const char *path, char **text)
{
    int fd = sys_open(path);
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

const char *usp_proc_field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

int usp_proc_number(const char *text, const char *label, int index)
{
    char *rest = (char *)usp_proc_field(text, label);
    long number = 0;
    for (; index >= 0; index--)
        number = *rest == '\n' ? 0 : strtol(rest, &rest, 10);
    return (int)number;
}

static int read_number(const char *path, const char *label, int index)
{
    char *text;
    if (usp_proc_read(path, &text))
        return 0;
    int number = usp_proc_number(text, label, index);
    free(text);
    return number;
}

/* The id under which /proc lists this process, if that is not its own; else 0. */
static int foreign_id(void)
{
    char link[16] = "";
    sys_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self", (long)link, sizeof link - 1, 0, 0);
    int listed = (int)strtol(link, NULL, 10);
    return listed == sys_getpid() ? 0 : listed;
}

int usp_proc_depth(void)
{
    int depth = 0;
    if (foreign_id())
        while (read_number("/proc/self/status", "\nNSpid:", depth + 1))
            depth++;
    return depth;
}

int usp_proc_id(int pid)
{
    enum { PIDFD_OF_THREAD = O_EXCL };
    int listed = foreign_id();
    if (!listed)
        return pid;
    if (pid == sys_getpid())
        return listed;
    /* A process needs Linux 5.3, and any thread but its first 6.9. */
    int fd = (int)sys_call(CALL_PIDFD_OPEN, pid, 0, 0, 0, 0, 0);
    if (fd < 0)
        fd = (int)sys_call(CALL_PIDFD_OPEN, pid, PIDFD_OF_THREAD, 0, 0, 0, 0);
    if (fd < 0)
        return 0;
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%d", fd);
    listed = read_number(path, "\nPid:", 0);
    sys_close(fd);
    return MAX(listed, 0);
}

/* A main thread that has called pthread_exit has no memory, though the others do. */
static int read_maps_of_any_thread(int *pid, char **text)
{
    char path[PROC_PATH_MAX];
    int error = usp_proc_read(proc_path(path, *pid, "maps"), text);
    DIR *tasks = error ? opendir(proc_path(path, *pid, "task")) : NULL;
    if (!tasks)
        return error;
    int depth = usp_proc_depth();
    for (const struct dirent *entry; error && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        snprintf(path, sizeof path, "/proc/%d/status", tid);
        if (depth)
            tid = read_number(path, "\nNSpid:", depth);
        if (tid > 0 && !usp_proc_read(proc_path(path, tid, "maps"), text)) {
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

int usp_listing_read(struct listing *listing, int pid)
{
    *listing = (struct listing){.pid = pid};
    int error = pid > 0 ? read_maps_of_any_thread(&listing->pid, &listing->text) : -ESRCH;
    if (error)
        return error;
    listing->areas = parse_maps(listing->text, &listing->count);
    if (listing->areas)
        return 0;
    free(listing->text);
    return -ENOMEM;
}

void usp_listing_free(struct listing *listing)
{
    free(listing->areas);
    free(listing->text);
}

uint64_t usp_listing_code_digest(const struct listing *listing)
{
    uint64_t digest = 0;
    for (const struct area *area = listing->areas; area < listing->areas + listing->count; area++)
        if (area->use == AREA_CODE)
            digest = hash_bytes(digest, area, offsetof(struct area, name));
    return digest;
}
