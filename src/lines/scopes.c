#include "lines/scopes.h"

#include "lines/program.h"
#include "lines/ranges.h"

/* A reference is an offset in .debug_info: of the unit's own file, or with this bit of dwz's. */
#define IN_SHARED_FILE (1ULL << 63)
#define NO_REFERENCE UINT64_MAX

static uint64_t reference_of(const struct unit *unit, struct value value)
{
    uint64_t here = unit->file == &unit->file->files->shared ? IN_SHARED_FILE : 0;
    switch (value.kind) {
    case VALUE_UNIT_REFERENCE:
        return here | (unit->start + value.number);
    case VALUE_FILE_REFERENCE:
        return here | value.number;
    case VALUE_SHARED_REFERENCE:
        return IN_SHARED_FILE | value.number;
    default:
        return NO_REFERENCE;
    }
}

/* ---- Names ---- */

struct namer {
    const struct unit *home;
    struct unit other; /* the last unit that a reference led to */
};

static bool holds(const struct unit *unit, const struct debug_file *file, uint64_t offset)
{
    return unit->file == file && offset >= unit->start && offset < unit->end;
}

/* Reads the entry that a reference leads to, and gives its unit; or null. */
static const struct unit *follow(struct namer *namer, uint64_t reference, struct debug_entry *entry)
{
    const struct unit *unit = namer->home;
    uint64_t offset = reference & ~IN_SHARED_FILE;
    struct debug_file *file =
        reference & IN_SHARED_FILE ? usp_debug_shared(unit->file->files) : unit->file;
    if (!file)
        return NULL;
    if (!holds(unit, file, offset)) {
        if (!holds(&namer->other, file, offset) &&
            !usp_unit_open_around(&namer->other, file, unit->abbreviations, offset))
            return NULL;
        unit = &namer->other;
    }
    return usp_entry_read_at(entry, unit, offset) ? unit : NULL;
}

/* The first linkage name along the chain of origins, or else the first name. */
static const char *find_name(struct namer *namer, uint64_t reference)
{
    enum { CHAIN_MAX = 16 };
    const char *name = NULL;
    for (int i = 0; i < CHAIN_MAX && reference != NO_REFERENCE; i++) {
        struct debug_entry entry;
        const struct unit *unit = follow(namer, reference, &entry);
        if (!unit)
            break;
        const char *linkage_name = usp_unit_string(unit, entry_value(&entry, FIELD_LINKAGE_NAME));
        if (linkage_name)
            return linkage_name;
        name = name ? name : usp_unit_string(unit, entry_value(&entry, FIELD_NAME));
        reference = reference_of(unit, entry_value(&entry, FIELD_ORIGIN));
    }
    return name;
}

/* In the order of their origins, so that each name is found once and each unit opened once. */
static NOINLINE void name_scopes(struct draft *draft, const struct unit *unit)
{
    struct pair *origins = draft->origins.pages.data;
    size_t count = VECTOR_COUNT(draft->origins, struct pair);
    struct namer namer = {.home = unit};
    uint32_t text = 0;
    usp_sort_pairs(origins, count);
    for (size_t i = 0; i < count && !draft->files->failure; i++) {
        if (!i || origins[i].key != origins[i - 1].key) {
            const char *name = find_name(&namer, origins[i].key);
            text = usp_draft_text(draft, &name, 1);
        }
        VECTOR_AT(draft->parts[PART_SCOPES], struct scope, origins[i].value)->name = text;
    }
}

/* ---- The tree ---- */

struct collector {
    struct draft *draft;
    const struct unit *unit, *skeleton;
    struct ranges ranges;
};

/* Returns the scope in which the entry's children lie. Later scopes win where ranges overlap, so a
 * child wins over its parent. */
static uint32_t add_scope(struct collector *collector, const struct debug_entry *entry,
                          uint64_t offset, uint32_t caller)
{
    struct draft *draft = collector->draft;
    size_t number = VECTOR_COUNT(draft->parts[PART_SCOPES], struct scope);
    if (number >= NO_SCOPE ||
        (!usp_ranges_add_entry(&collector->ranges, collector->unit, entry, number) &&
         caller == NO_SCOPE))
        return NO_SCOPE;

    uint64_t file = entry->kinds[FIELD_CALL_FILE] ? entry->numbers[FIELD_CALL_FILE] : NO_FILE;
    usp_program_use_file(draft, collector->skeleton, file);
    struct scope scope = {.call = position_of(file, entry_value(entry, FIELD_CALL_LINE).number,
                                              entry_value(entry, FIELD_CALL_COLUMN).number),
                          .caller = caller};
    struct pair origin = {offset, number};
    if (!entry->kinds[FIELD_NAME] && !entry->kinds[FIELD_LINKAGE_NAME])
        origin.key = reference_of(collector->unit, entry_value(entry, FIELD_ORIGIN));
    if (!draft_add(draft, &draft->parts[PART_SCOPES], &scope, sizeof scope) ||
        !draft_add(draft, &draft->origins, &origin, sizeof origin))
        return NO_SCOPE;
    return number;
}

static NOINLINE void walk_tree(struct collector *collector)
{
    struct draft *draft = collector->draft;
    const struct unit *unit = collector->unit;
    struct reader reader =
        debug_reader(unit->file, DEBUG_INFO, unit->children, unit->end - unit->children);
    for (uint32_t scope = NO_SCOPE; reader.rest.size;) {
        uint64_t offset = reader.rest.address, code = reader_uleb(&reader);
        if (!code) {
            if (!draft->nesting.size)
                break;
            draft->nesting.size -= sizeof scope;
            scope = *VECTOR_AT(draft->nesting, uint32_t, VECTOR_COUNT(draft->nesting, uint32_t));
            continue;
        }
        const struct abbreviation *abbreviation = unit_abbreviation(unit, code);
        if (!abbreviation) {
            reader_fail(&reader);
            break;
        }

        /* The calls inlined into a discarded function lie in no scope, and are passed over. */
        bool is_function = abbreviation->tag == DW_TAG_subprogram;
        uint32_t inner = is_function ? NO_SCOPE : scope;
        if (is_function ? abbreviation->has_code
                        : abbreviation->tag == DW_TAG_inlined_subroutine && scope != NO_SCOPE) {
            struct debug_entry entry;
            usp_entry_read(&entry, unit, abbreviation, &reader);
            if (!reader.failed)
                inner = add_scope(collector, &entry, offset, inner);
        } else if (abbreviation->entry_size == SIZE_VARIES) {
            usp_entry_skip(unit, abbreviation, &reader);
        } else {
            reader_span(&reader, abbreviation->entry_size);
        }
        if (abbreviation->has_children) {
            if (!draft_add(draft, &draft->nesting, &scope, sizeof scope))
                return;
            scope = inner;
        }
    }
    if (reader.failed)
        debug_flaw(draft->files, -UNSPOOL_EDWARF);
}

void usp_scopes_collect(struct draft *draft, const struct unit *unit, const struct unit *skeleton)
{
    struct ranges ranges = {&draft->intervals,
                            usp_ranges_budget(unit->file, unit->end - unit->start)};
    walk_tree(&(struct collector){draft, unit, skeleton, ranges});
    usp_draft_map(draft, PART_SCOPE_MAP);
    name_scopes(draft, unit);
}
