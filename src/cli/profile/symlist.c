#include "cli/profile/symlist.h"
#include "cli/alloc.h"
#include "common/compiler.h"
#include "common/sort.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* No kernel function is this long: it stops a module's last symbol from covering the gap. */
enum { LONGEST_KERNEL_FUNCTION = 1 << 17 };

struct symlist_entry {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this entry and all before it */
    uint32_t name;  /* NO_ID for a symbol that is not code */
    uint32_t rank;  /* of the entries that cover an address, the highest wins */
};

static void add(struct symlist *list, uint64_t start, uint64_t size, const char *name,
                uint32_t rank)
{
    uint32_t id = name ? intern_add(&list->names, name, strlen(name)) : NO_ID;
    list->entries =
        xreserve(list->entries, &list->capacity, list->count + 1, sizeof *list->entries);
    list->entries[list->count++] = (struct symlist_entry){start, start + size, 0, id, rank};
}

static void parse_perf_map(struct symlist *list, char *line)
{
    char *size_text, *name;
    uint64_t start = strtoull(line, &size_text, 16);
    uint64_t size = strtoull(size_text, &name, 16);
    if (name != size_text && name[0] == ' ' && name[1])
        add(list, start, size, name + 1, list->count);
}

static void parse_kallsyms(struct symlist *list, char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (start == 0 || strlen(rest) < 4) /* kptr_restrict shows every address as 0 */
        return;
    char type = rest[1];
    char *name = rest + 3;
    name[strcspn(name, "\t")] = '\0';
    /* Among aliases, prefer a global name, then one without leading underscores. */
    uint32_t rank = (type == 'T' ? 2 : 0) + (name[0] != '_');
    add(list, start, 0, strchr("TtWw", type) ? name : NULL, rank);
}

static int by_start(const void *left, const void *right)
{
    const struct symlist_entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

static void read_sorted(struct symlist *list, const char *path,
                        void (*parse)(struct symlist *, char *))
{
    /* Anybody can put a FIFO or a link to a device in /tmp. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat status;
    FILE *file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fdopen(fd, "r") : NULL;
    if (!file) {
        close(fd);
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\r\n")] = '\0';
        parse(list, line);
    }
    free(line);
    fclose(file);
    if (list->count)
        qsort(list->entries, list->count, sizeof *list->entries, by_start);
}

static void find_reaches(struct symlist *list)
{
    uint64_t reach = 0;
    for (size_t i = 0; i < list->count; i++) {
        reach = MAX(list->entries[i].end, reach);
        list->entries[i].reach = reach;
    }
}

void symlist_read_perf_map(struct symlist *list, const char *path)
{
    read_sorted(list, path, parse_perf_map);
    find_reaches(list);
}

void symlist_read_kallsyms(struct symlist *list, const char *path)
{
    read_sorted(list, path, parse_kallsyms);
    for (size_t i = 0; i < list->count; i++) {
        struct symlist_entry *entry = &list->entries[i];
        uint64_t size = i + 1 < list->count ? entry[1].start - entry->start : ~entry->start;
        entry->end += MIN(size, LONGEST_KERNEL_FUNCTION);
    }
    find_reaches(list);
}

const char *symlist_name(const struct symlist *list, uint64_t address, uint64_t *start)
{
    const struct symlist_entry *best = NULL;
    const struct symlist_entry *last =
        sorted_floor(list->entries, list->count, sizeof *last, address);
    for (size_t i = last ? last - list->entries + 1 : 0;
         i-- > 0 && list->entries[i].reach > address;) {
        const struct symlist_entry *entry = &list->entries[i];
        if (entry->end > address && (!best || entry->rank > best->rank))
            best = entry;
    }
    if (best && start)
        *start = best->start;
    return best && best->name != NO_ID ? intern_key(&list->names, best->name) : NULL;
}

uint64_t symlist_address(const struct symlist *list, const char *name)
{
    uint32_t id = intern_find(&list->names, name, strlen(name));
    for (size_t i = 0; id != NO_ID && i < list->count; i++)
        if (list->entries[i].name == id)
            return list->entries[i].start;
    return 0;
}

void symlist_free(struct symlist *list)
{
    free(list->entries);
    intern_free(&list->names);
    *list = (struct symlist){0};
}
