#include "printed.h"
#include "system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REGIONS = 1024 };

static const char root_name[] = "__libc_start_main";

/* A line of a heap profile's mappings. */
struct region {
    uint64_t start, end, offset;
};

struct reading {
    struct printed printed;
    size_t capacity;
    uint64_t hash; /* of the stack in hand; 0 while it is empty */
    bool whole;
    struct region regions[MAX_REGIONS];
    int region_count;
};

static void add_frame(struct reading *reading, uint64_t address)
{
    uint64_t mixed = (reading->hash ^ address) * 0x9e3779b97f4a7c15U;
    reading->hash = (mixed ^ mixed >> 29) | 1;
}

static void end_stack(struct reading *reading)
{
    struct printed *printed = &reading->printed;
    if (!reading->hash)
        return;
    if (printed->count == reading->capacity) {
        reading->capacity = 2 * reading->capacity + 1024;
        uint64_t *grown = realloc(printed->hashes, reading->capacity * sizeof *grown);
        if (!grown)
            die("out of memory");
        printed->hashes = grown;
    }
    printed->hashes[printed->count++] = reading->hash;
    printed->whole += reading->whole;
    reading->hash = 0;
    reading->whole = false;
}

/* A sample's heading starts its stack, which may have no frames. libunwind adds a last frame of all
 * ones when the stack copy runs out, which is none. */
static void read_perf_script(struct reading *reading, const char *line)
{
    if (*line == '\t') {
        uint64_t address = strtoull(line, NULL, 16);
        if (address != UINT64_MAX)
            add_frame(reading, address);
        reading->printed.inlined += strstr(line, " (inlined)") != NULL;
        reading->whole |= strstr(line, root_name) != NULL;
    } else if (*line != '\n') {
        end_stack(reading);
        add_frame(reading, 0);
    }
}

/* " > MODULE(NAME+0xN) [0xOFFSET]" */
static void read_strace(struct reading *reading, const char *line)
{
    const char *offset = strrchr(line, '[');
    if (strncmp(line, " > ", 3) != 0)
        end_stack(reading);
    else if (offset)
        add_frame(reading, strtoull(offset + 1, NULL, 16));
}

static void read_numbered(struct reading *reading, const char *line)
{
    const char *address = strstr(line, " 0x");
    if (line[strspn(line, " ")] == '#' && address)
        add_frame(reading, strtoull(address, NULL, 16));
    else
        end_stack(reading);
}

static void read_folded(struct reading *reading, const char *line)
{
    const char *count = strrchr(line, ' ');
    size_t samples = count ? strtoull(count, NULL, 10) : 0;
    reading->printed.count += samples;
    for (const char *at = line; (at = strstr(at, "_[i]")); at++)
        reading->printed.inlined += samples;
    reading->printed.whole += strstr(line, root_name) ? samples : 0;
}

static void read_text(struct reading *reading, const char *line)
{
    const char *count = strrchr(line, ' ');
    for (size_t samples = count ? strtoull(count, NULL, 10) : 0; samples; samples--) {
        for (const char *at = line; at < count; at++)
            add_frame(reading, (unsigned char)*at);
        end_stack(reading);
    }
}

/* "START-END r-xp OFFSET ..." */
static void read_region(struct reading *reading, const char *line)
{
    char *rest;
    struct region region = {.start = strtoull(line, &rest, 16)};
    if (*rest != '-' || reading->region_count == MAX_REGIONS)
        return;
    region.end = strtoull(rest + 1, &rest, 16);
    if (strncmp(rest, " r-x", 4) != 0)
        return;
    region.offset = strtoull(rest + 5, NULL, 16);
    reading->regions[reading->region_count++] = region;
}

/* "COUNTS @ 0xADDRESS ...". Libraries move between runs, so file offsets are compared. The
 * profile is cut at 1 MiB, among the stacks that hold no memory any more: those are left out. */
static void read_heap_profile(struct reading *reading, const char *line)
{
    const char *at = strstr(line, "@ 0x");
    if (!at || !strtoull(line, NULL, 10))
        return;
    char *rest = (char *)at + 1;
    for (uint64_t address; (address = strtoull(rest, &rest, 16));) {
        const struct region *region = reading->regions;
        for (; region < reading->regions + reading->region_count; region++)
            if (address >= region->start && address < region->end)
                add_frame(reading, address - region->start + region->offset);
    }
    end_stack(reading);
}

typedef void line_fn(struct reading *reading, const char *line);

static void read_lines(const char *path, line_fn *each, struct reading *reading)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t size = 0;
    if (!file)
        return;
    while (getline(&line, &size, file) > 0)
        each(reading, line);
    free(line);
    fclose(file);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct printed printed_read(const char *path, enum format format)
{
    static line_fn *const readers[] = {[FORMAT_PERF_SCRIPT] = read_perf_script,
                                       [FORMAT_STRACE] = read_strace,
                                       [FORMAT_HEAP_PROFILE] = read_heap_profile,
                                       [FORMAT_NUMBERED] = read_numbered,
                                       [FORMAT_TEXT] = read_text,
                                       [FORMAT_FOLDED] = read_folded};
    struct reading reading = {0};
    if (format == FORMAT_HEAP_PROFILE)
        read_lines(path, read_region, &reading);
    read_lines(path, readers[format], &reading);
    end_stack(&reading);
    if (reading.printed.hashes)
        qsort(reading.printed.hashes, reading.printed.count, sizeof(uint64_t), compare_hashes);
    return reading.printed;
}

size_t printed_common(const struct printed *a, const struct printed *b)
{
    size_t common = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        uint64_t left = a->hashes[i], right = b->hashes[j];
        common += left == right;
        i += left <= right;
        j += right <= left;
    }
    return common;
}
