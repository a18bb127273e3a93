/* The source lines and inlined functions of one image, read a unit at a time as addresses ask for
 * them. Safe anywhere, for any number of threads: nobody waits, and two who want the same unit at
 * once both read it. */
#pragma once
#include "image/symbol_index.h"
#include "lines/table.h"

struct lines;

/* Null if there is no memory. */
struct lines *usp_lines_new(void);

/* Accepts null, as do the next two. */
void usp_lines_free(struct lines *lines);

/* The memory that they hold. */
size_t usp_lines_bytes(const struct lines *lines);

/* Gives back the sections, if they take more than `allowance` bytes. Only units that have yet to be
 * read need them. */
void usp_lines_shed(struct lines *lines, size_t allowance);

/* What is known of an address. It lasts as long as the lines. */
struct place {
    struct table_cursor cursor; /* its table is null if nothing is */
    int error;                  /* why that is nothing, or not all */
};

/* Looks an ELF address up in what has been read. False if more must be read first. */
bool usp_lines_recall(struct lines *lines, uint64_t address, struct place *place);

/* Reads whatever it takes. */
void usp_lines_find(struct lines *lines, uint64_t address, struct image_access *access,
                    struct place *place);

/* Passes each function at a place to `visit`, and returns how many. `source` tells the module and
 * the ELF address; `symbols` may be null. */
int usp_lines_report(struct place place, const struct symbol_index *symbols,
                     struct unspool_source *source, unspool_source_fn *visit, void *arg);
