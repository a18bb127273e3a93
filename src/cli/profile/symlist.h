/* Symbols from text files: a JIT's perf-PID.map, and the kernel's kallsyms. */
#pragma once
#include "cli/intern.h"

/* Zero it to start. A list that could not be read is empty. */
struct symlist {
    struct symlist_entry *entries;
    size_t count, capacity;
    struct intern names;
};

/* Lines of "START SIZE NAME". Where code was replaced, the later line wins. */
void symlist_read_perf_map(struct symlist *list, const char *path);

/* Lines of "ADDRESS TYPE NAME"; a function reaches to the next symbol. */
void symlist_read_kallsyms(struct symlist *list, const char *path);

/* Null if no symbol covers the address. `start` may be null. */
const char *symlist_name(const struct symlist *list, uint64_t address, uint64_t *start);

/* 0 if there is no such symbol. */
uint64_t symlist_address(const struct symlist *list, const char *name);

void symlist_free(struct symlist *list);
