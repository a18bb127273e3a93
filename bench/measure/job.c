#include "job.h"
#include "unspool.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct job *job;

bool job_attach(void)
{
    const char *path = getenv(JOB_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    void *mapped = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (mapped != MAP_FAILED)
        job = mapped;
    return job;
}

void job_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vdprintf(STDERR_FILENO, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "\n");
    _exit(1);
}

void *job_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        job_fail("out of memory");
    return memory;
}

void *job_symbol(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        job_fail("%s", dlerror());
    Dl_info info;
    struct stat wanted, found;
    if (!dladdr(symbol, &info) || stat(library, &wanted) || stat(info.dli_fname, &found) ||
        wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino)
        job_fail("%s does not come from %s", name, library);
    return symbol;
}

static void print_frames(int column, void *const *ips, int depth, int from)
{
    dprintf(STDERR_FILENO, "%s, %d frames:\n", job->columns[column].name, depth);
    for (int i = from; i < depth && i < from + 6; i++) {
        Dl_info info;
        if (dladdr(ips[i], &info))
            dprintf(STDERR_FILENO, "  #%d %p %s+%#tx\n", i, ips[i], info.dli_fname,
                    (char *)ips[i] - (char *)info.dli_fbase);
        else
            dprintf(STDERR_FILENO, "  #%d %p\n", i, ips[i]);
    }
}

static void count_unequal(int column_a, void *const *a, int a_depth, int column_b, void *const *b,
                          int b_depth)
{
    if (job->unequal++)
        return;
    int same = 0;
    while (same < a_depth && same < b_depth && a[same] == b[same])
        same++;
    int from = same > 2 ? same - 2 : 0;
    print_frames(column_a, a, a_depth, from);
    print_frames(column_b, b, b_depth, from);
}

/* A real program's libraries lack frame pointers, so its chain skips frames and may end astray. */
static bool is_among(void *const *chain, int length, void *const *ips, int depth)
{
    int met = 0;
    for (int i = 0; i < depth && met < length; i++)
        met += ips[i] == chain[met];
    return met >= length - 1;
}

static bool same_frames(void **ips, int max, const int *depths, int a, int b)
{
    /* Only we list the wild address itself. */
    if (job->stacks.base == BASE_WILD && depths[a] == depths[b] + 1)
        return !memcmp(ips + a * max, ips + b * max, depths[b] * sizeof *ips);
    /* Frame pointers end where the made-up stack does, short of the C library's frames. */
    bool prefix = job->columns[b].method == METHOD_FRAME_POINTERS && depths[b] > 2;
    if (job->trigger && job->columns[b].method == METHOD_FRAME_POINTERS)
        return is_among(ips + b * max, depths[b], ips + a * max, depths[a]);
    return (prefix ? depths[a] >= depths[b] : depths[a] == depths[b]) &&
           !memcmp(ips + a * max, ips + b * max, depths[b] * sizeof *ips);
}

static bool peers_differ(void **ips, int max, const int *depths)
{
    for (int i = 1; i < job->column_count; i++)
        if (!job->columns[i - 1].ours && !job->columns[i].ours &&
            !same_frames(ips, max, depths, i - 1, i))
            return true;
    return false;
}

bool job_any_guessed(const uint8_t *flags, int depth)
{
    while (depth--)
        if (flags[depth] & UNSPOOL_FRAME_GUESSED)
            return true;
    return false;
}

void job_compare(void **ips, int max, const int *depths, bool guessed)
{
    job->checked++;

    /* A sample can land in code whose unwind tables are missing or wrong. There the peers differ
     * from each other, or both follow rbp and lose a frame. */
    bool disputed = job->trigger == TRIGGER_SIGPROF && (guessed || peers_differ(ips, max, depths));
    job->disputed += disputed;
    for (int i = 1; i < job->column_count; i++) {
        if ((job->columns[i].ours || !disputed) && !same_frames(ips, max, depths, 0, i)) {
            count_unequal(0, ips, depths[0], i, ips + i * max, depths[i]);
            return;
        }
    }
}
