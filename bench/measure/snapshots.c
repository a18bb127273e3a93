/* Unwinds the samples that capture.c has saved. */
#include "remote.h"
#include "timer.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_MAPPINGS = 1024,
    LEAST_WALKS = 2000, /* timed in one warm process: a short list of samples is gone over again */
    SLOW_DIVISOR = 40,
    WALKS_A_SPACE = 5
};

struct mapping *mappings;
int mapping_count;

static const struct sample **samples;
static int sample_count;

const struct mapping *mapping_at(uint64_t address)
{
    int low = 0, high = mapping_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (address >= mappings[middle].end)
            low = middle + 1;
        else
            high = middle;
    }
    return low < mapping_count && address >= mappings[low].start ? &mappings[low] : NULL;
}

bool sample_read(const struct sample *sample, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - sample->stack_address;
    if (offset > sample->stack_size - sizeof *value)
        return false;
    memcpy(value, sample->stack + offset, sizeof *value);
    return true;
}

static const uint8_t *map_file(const char *path, int flags, size_t *size)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status))
        job_fail("cannot read %s", path);
    *size = status.st_size;
    void *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE | flags, fd, 0);
    if (bytes == MAP_FAILED)
        job_fail("%s is empty, or cannot be mapped", path);
    close(fd);
    return bytes;
}

static bool is_elf(const char *path)
{
    char magic[SELFMAG];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
    close(fd);
    return found;
}

static void add_mapping(char *line)
{
    char *path = strchr(line, '/'), *rest;
    if (!path || mapping_count == MAX_MAPPINGS)
        return;
    path[strcspn(path, "\n")] = 0;
    struct mapping *map = &mappings[mapping_count];
    if (mapping_count && !strcmp(path, map[-1].path)) {
        *map = map[-1];
    } else {
        if (!is_elf(path))
            return;
        map->file = map_file(path, 0, &map->file_size);
        map->path = strdup(path);
        map->base = strtoull(line, NULL, 16);
    }
    /* START-END rwxp OFFSET */
    map->start = strtoull(line, &rest, 16);
    map->end = strtoull(rest + 1, &rest, 16);
    map->executable = rest[3] == 'x';
    map->offset = strtoull(rest + 5, NULL, 16);
    mapping_count++;
}

static void load_mappings(void)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "%s.maps", job->samples);
    FILE *maps = fopen(line, "re");
    if (!maps)
        job_fail("cannot read %s", line);
    mappings = job_allocate(MAX_MAPPINGS, sizeof *mappings);
    while (fgets(line, sizeof line, maps))
        add_mapping(line);
    fclose(maps);
}

/* Samples in the vDSO are left out: it is no file. */
static void load_samples(void)
{
    size_t size = 0;
    const uint8_t *bytes = map_file(job->samples, MAP_POPULATE, &size);
    samples = job_allocate(size / sizeof(struct sample) + 1, sizeof(void *));
    for (size_t at = 0; at < size;) {
        const struct sample *sample = (const struct sample *)(bytes + at);
        at += sizeof *sample + sample->stack_size;
        if (mapping_at(sample->regs[UNSPOOL_RIP]))
            samples[sample_count++] = sample;
    }
    if (!sample_count)
        job_fail("%s holds no samples", job->samples);
}

static const struct unwinder *unwinder_of(const struct column *column)
{
    return column->method == METHOD_UNSPOOL   ? &native_unwinder
           : column->method == METHOD_LIBDWFL ? &dwfl_unwinder
                                              : &accessor_unwinder;
}

static void check(void)
{
    static uint64_t ips[JOB_COLUMNS][REMOTE_MAX_DEPTH];
    const int count = job->column_count;
    const struct unwinder *unwinders[JOB_COLUMNS] = {0};
    void *calls[JOB_COLUMNS] = {0}, *spaces[JOB_COLUMNS] = {0};
    int depths[JOB_COLUMNS];
    for (int i = 0; i < count; i++) {
        unwinders[i] = unwinder_of(&job->columns[i]);
        calls[i] = unwinders[i]->load(job->columns[i].library);
        spaces[i] = unwinders[i]->new_space(calls[i]);
    }
    /* Twice: cold, then warm. */
    for (int n = 0; n < 2 * sample_count; n++) {
        const struct sample *sample = samples[n % sample_count];
        for (int i = 0; i < count; i++)
            depths[i] = unwinders[i]->unwind(calls[i], spaces[i], sample, ips[i], REMOTE_MAX_DEPTH);
        job_compare((void **)ips, REMOTE_MAX_DEPTH, depths,
                    unwinders[0] == &native_unwinder &&
                        native_needs_a_guess(calls[0], spaces[0], sample));
    }
}

/* Making an address space is charged to its first walk, since unwinders split that work apart
 * differently. */
static void time_walks(void)
{
    static struct timer timer;
    static void **spaces;
    static void *copy;
    const struct unwinder *unwinder = unwinder_of(job->columns);
    const void *calls = unwinder->load(job->columns->library);
    int space_count = job->replay.spaces ? job->replay.spaces : 1;
    int first_pass = job->replay.spaces ? WALKS_A_SPACE * space_count : sample_count;
    int least = LEAST_WALKS / (job->columns->slow ? SLOW_DIVISOR : 1);
    int total =
        job->replay.cold ? first_pass : first_pass + (first_pass > least ? first_pass : least);
    spaces = job_allocate(space_count, sizeof *spaces);
    if (job->replay.copied)
        copy = job_allocate(1, sizeof(struct sample) + SAMPLE_MAX_STACK);
    for (int n = 0; n < total; n++) {
        uint64_t ips[REMOTE_MAX_DEPTH];
        void **space = &spaces[n % space_count];
        const struct sample *sample = samples[n % first_pass % sample_count];
        if (copy)
            sample = memcpy(copy, sample, sizeof *sample + sample->stack_size);
        timer_prepare(&timer);
        uint64_t start = timer_read();
        if (!*space)
            *space = unwinder->new_space(calls);
        int depth = unwinder->unwind(calls, *space, sample, ips, REMOTE_MAX_DEPTH);
        uint64_t cycles = timer_read() - start;
        if (job->replay.cold || n >= first_pass)
            timer_record(&timer, cycles, 1, depth);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!job_attach())
        job_fail("%s is run by unspool-bench", argv[0]);
    load_mappings();
    load_samples();
    if (job->pass == PASS_CHECK)
        check();
    else
        time_walks();
    return 0;
}
