#include "job.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

void job_unequal(int column_a, void *const *a, int a_depth, int column_b, void *const *b,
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
