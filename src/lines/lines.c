#include "lines/lines.h"

#include <errno.h>

#include "common/hash.h"
#include "image/decompressors.h"
#include "lines/index.h"
#include "lines/program.h"
#include "lines/scopes.h"
#include "lines/split.h"

/* What it takes to read more. It has one user at a time. */
struct workshop {
    struct debug_files files;
    struct abbreviations abbreviations;
    struct draft draft;
    unsigned era;   /* in which it was made */
    size_t counted; /* in the lines' bytes */
};

enum { INDEX_LISTED, INDEX_OTHERS, INDEX_COUNT };

struct lines {
    struct unit_index *_Atomic indexes[INDEX_COUNT];
    struct workshop *_Atomic idle; /* whoever finds none makes another */
    _Atomic uint64_t signature;    /* of the file that the indexes describe */
    _Atomic uint64_t refusal;      /* why there is no such file, below the era in which that held */
    _Atomic size_t bytes;
};

/* It moves on whenever a file that could not be found or read is worth another try. */
static unsigned current_era(void)
{
    return usp_debug_path_changes() + !!usp_zlib + !!usp_zstd + !!usp_xz;
}

/* ---- Workshops ---- */

static void free_workshop(struct lines *lines, struct workshop *workshop)
{
    if (!workshop)
        return;
    lines->bytes -= workshop->counted;
    usp_debug_free(&workshop->files);
    vector_free(&workshop->abbreviations.all);
    usp_draft_free(&workshop->draft);
    sys_unmap(workshop, sizeof *workshop);
}

static struct workshop *take_workshop(struct lines *lines)
{
    unsigned era = current_era();
    struct workshop *workshop = atomic_exchange(&lines->idle, NULL);
    if (workshop && workshop->era == era)
        return workshop;
    free_workshop(lines, workshop);
    workshop = sys_map(sizeof *workshop);
    if (workshop)
        workshop->era = era;
    return workshop;
}

static void return_workshop(struct lines *lines, struct workshop *workshop)
{
    size_t bytes = mapped_bytes(sizeof *workshop) + usp_debug_bytes(&workshop->files) +
                   pages_bytes(&workshop->abbreviations.all.pages) +
                   usp_draft_bytes(&workshop->draft);
    lines->bytes += bytes - workshop->counted;
    workshop->counted = bytes;
    struct workshop *none = NULL;
    if (!atomic_compare_exchange_strong(&lines->idle, &none, workshop))
        free_workshop(lines, workshop);
}

struct lines *usp_lines_new(void)
{
    return sys_map(sizeof(struct lines));
}

void usp_lines_free(struct lines *lines)
{
    if (!lines)
        return;
    free_workshop(lines, lines->idle);
    for (int i = 0; i < INDEX_COUNT; i++)
        usp_index_free(lines->indexes[i]);
    sys_unmap(lines, sizeof *lines);
}

size_t usp_lines_bytes(const struct lines *lines)
{
    return lines ? mapped_bytes(sizeof *lines) + lines->bytes : 0;
}

void usp_lines_shed(struct lines *lines, size_t allowance)
{
    if (!lines || lines->bytes <= allowance)
        return;
    struct workshop *workshop = atomic_exchange(&lines->idle, NULL);
    if (workshop && workshop->counted > allowance) {
        usp_debug_shed(&workshop->files);
        abbreviations_empty(&workshop->abbreviations);
        vector_free(&workshop->abbreviations.all);
        usp_draft_free(&workshop->draft);
    }
    if (workshop)
        return_workshop(lines, workshop);
}

/* ---- Searching ---- */

/* What has to be read next: an index, or a unit's table. */
struct need {
    int index;
    struct indexed_unit *unit;
    struct unit_table *table; /* the unit's present one, if any */
};

static int standing_refusal(const struct lines *lines)
{
    uint64_t refusal = lines->refusal;
    return refusal >> 32 == current_era() ? (int32_t)refusal : 0;
}

static bool is_outdated(const struct unit_table *table)
{
    return (table->flaw == -UNSPOOL_ENOPART || usp_error_is_lack(table->flaw)) &&
           table->era != current_era();
}

static bool search(struct lines *lines, uint64_t address, struct place *place, struct need *need)
{
    int flaw = 0;
    for (int i = 0; i < INDEX_COUNT; i++) {
        struct unit_index *index = lines->indexes[i];
        struct indexed_unit *unit = index ? index_find(index, address) : NULL;
        struct unit_table *table = unit ? unit->table : NULL;
        *need = (struct need){i, unit, table};
        if (!index || (unit && (!table || is_outdated(table)))) {
            *place = (struct place){.error = standing_refusal(lines)};
            /* An outdated table still serves if the unit cannot be read again. */
            if (table)
                usp_table_find(table, address, &place->cursor);
            return place->error;
        }
        if (table && usp_table_find(table, address, &place->cursor)) {
            place->error = table->flaw;
            return true;
        }
        flaw = table ? table->flaw : index->flaw;
        if (table)
            break;
    }
    *place = (struct place){.error = flaw ? flaw : -UNSPOOL_ENOLINES};
    return true;
}

bool usp_lines_recall(struct lines *lines, uint64_t address, struct place *place)
{
    struct need need;
    return search(lines, address, place, &need);
}

/* ---- Reading ---- */

static NOINLINE struct unit_table *read_table(struct workshop *workshop, uint64_t start)
{
    struct unit unit, split;
    abbreviations_bound(&workshop->abbreviations);
    if (usp_unit_open(&unit, &workshop->files.main, &workshop->abbreviations,
                      (struct unit_place){.info = start})) {
        usp_program_run(&workshop->draft, &unit);
        /* Without its other half, a skeleton may still hold a copy of the inlined calls. */
        bool is_split = unit.root.kinds[FIELD_SPLIT_NAME] && usp_split_open(&split, &unit);
        usp_scopes_collect(&workshop->draft, is_split ? &split : &unit, &unit);
        if (workshop->files.split.is_sought)
            abbreviations_empty(&workshop->abbreviations);
    }
    return usp_table_new(&workshop->draft);
}

/* Another workshop may have found another file, in which the indexes' offsets mean nothing. */
static bool is_same_file(struct lines *lines, const struct debug_file *file)
{
    uint64_t signature = 0, first = 0;
    for (int section = 0; section < DEBUG_SECTIONS; section++)
        signature = hash_word(signature, debug_size(file, section));
    return atomic_compare_exchange_strong(&lines->signature, &first, signature) ||
           first == signature || debug_flaw(file->files, -ESTALE);
}

/* False if the table is not wanted: it is no better than the present one, or another came first. */
static bool publish_table(struct need need, struct unit_table *table, unsigned era)
{
    if (need.table && need.table->flaw == table->flaw) {
        need.table->era = era;
        return false;
    }
    table->era = era;
    table->former = need.table;
    if (atomic_compare_exchange_strong(&need.unit->table, &need.table, table))
        return true;
    table->former = NULL;
    return false;
}

/* Returns 0, or why the need could not be met. */
static int meet(struct lines *lines, struct need need, struct image_access *access)
{
    struct workshop *workshop = take_workshop(lines);
    if (!workshop)
        return -ENOMEM;
    struct debug_files *files = &workshop->files;
    struct unit_table *table = NULL;
    struct unit_index *index = NULL, *no_index = NULL;
    usp_debug_begin(files, access);
    usp_draft_begin(&workshop->draft, files);
    const struct debug_file *file = usp_debug_main(files);
    if (file && is_same_file(lines, file)) {
        if (need.unit)
            table = read_table(workshop, need.unit->start);
        else if (need.index == INDEX_LISTED)
            index = usp_index_listed(&workshop->draft);
        else
            index = usp_index_others(&workshop->draft, &workshop->abbreviations,
                                     lines->indexes[INDEX_LISTED]);
    }

    int error = usp_debug_end(files);
    if (!error && !table && !index) {
        error = files->flaw;
        lines->refusal = (uint64_t)workshop->era << 32 | (uint32_t)error;
    }
    if (!error && table && publish_table(need, table, workshop->era))
        lines->bytes += table->bytes;
    else
        table_free(table);
    if (!error && index &&
        atomic_compare_exchange_strong(&lines->indexes[need.index], &no_index, index))
        lines->bytes += index->bytes;
    else
        usp_index_free(index);

    if (error)
        free_workshop(lines, workshop);
    else
        return_workshop(lines, workshop);
    return error;
}

void usp_lines_find(struct lines *lines, uint64_t address, struct image_access *access,
                    struct place *place)
{
    struct need need;
    for (bool may_retry = true; !search(lines, address, place, &need);) {
        int error = meet(lines, need, access);
        /* A debug file that has gone from its path may be found at another. */
        if (error == -ESTALE && may_retry) {
            may_retry = false;
        } else if (error) {
            place->error = error;
            return;
        }
    }
}

/* ---- Reporting ---- */

/* A symbol has the public name, and for C++ the whole one. DWARF's is better only where the
 * compiler has added a suffix to it, such as .cold or .constprop.0. */
static const char *function_name(const char *symbol, const char *dwarf_name)
{
    size_t length = dwarf_name ? strlen(dwarf_name) : 0;
    return !symbol || (length && !strncmp(symbol, dwarf_name, length) && symbol[length] == '.')
               ? dwarf_name
               : symbol;
}

int usp_lines_report(struct place place, const struct symbol_index *symbols,
                     struct unspool_source *source, unspool_source_fn *visit, void *arg)
{
    struct symbol symbol;
    if (symbols && usp_symbols_find(symbols, source->elf_address, &symbol)) {
        source->symbol = symbol.name;
        source->symbol_offset = source->elf_address - symbol.start;
    } else if (symbols && symbols->lack && place.error == -UNSPOOL_ENOLINES) {
        place.error = symbols->lack;
    }
    source->size = sizeof *source;
    source->error = place.error;
    for (int count = 1;; count++) {
        if (place.cursor.table)
            usp_table_next(&place.cursor, source);
        if (!source->is_inlined)
            source->name = function_name(source->symbol, source->name);
        if (visit(arg, source) || !source->is_inlined)
            return count;
    }
}
