/* Preloaded into every measured process. At exit it reports the peak memory, and which libunwind
 * the loader chose. */
#include "job.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void raise_peak(_Atomic uint64_t *peak, uint64_t value)
{
    uint64_t seen = *peak;
    while (value > seen && !atomic_compare_exchange_weak(peak, &seen, value))
        continue;
}

static int note_libunwind(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    const char *name = strrchr(module->dlpi_name, '/');
    if (!name || strncmp(name, "/libunwind", strlen("/libunwind")) != 0)
        return 0;
    int length = (int)(name - module->dlpi_name);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", length, module->dlpi_name);
    job->libunwinds_mixed |= *job->libunwind_folder && strcmp(job->libunwind_folder, folder) != 0;
    memcpy(job->libunwind_folder, folder, sizeof folder);
    return 0;
}

/* The job's file is large and sparse: it is the benchmark's, not the program's. */
static uint64_t job_mappings_kib(void)
{
    uint64_t total = 0;
    const char *path = getenv(JOB_VARIABLE);
    char line[PATH_MAX + 128];
    FILE *maps = path ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps)
        return 0;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, path))
            total += sizeof *job / 1024;
    fclose(maps);
    return total;
}

__attribute__((destructor)) static void report(void)
{
    uint64_t rss = 0, virtual = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return;
    while (fgets(line, sizeof line, status)) {
        if (!strncmp(line, "VmHWM:", 6))
            rss = strtoull(line + 6, NULL, 10);
        if (!strncmp(line, "VmPeak:", 7))
            virtual = strtoull(line + 7, NULL, 10) - job_mappings_kib();
    }
    fclose(status);
    if (!job_attach())
        return;
    raise_peak(&job->peak_rss_kib, rss);
    raise_peak(&job->peak_virtual_kib, virtual);
    dl_iterate_phdr(note_libunwind, NULL);
}
