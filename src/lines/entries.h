/* The units of .debug_info, and the entries in them. */
#pragma once
#include "lines/files.h"
#include "lines/forms.h"

/* The attributes that we look at. */
enum field {
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, /* the abstract origin, or else the specification */
    FIELD_LOW,
    FIELD_HIGH,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_CALL_COLUMN,
    FIELD_LINES,
    FIELD_DIRECTORY,
    FIELD_STRINGS_BASE,
    FIELD_ADDRESSES_BASE,
    FIELD_LISTS_BASE,
    FIELD_SPLIT_RANGES_BASE,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_OTHER,
    FIELD_COUNT
};

struct debug_entry {
    uint8_t kinds[FIELD_COUNT]; /* enum value_kind */
    uint64_t numbers[FIELD_COUNT];
};

static inline struct value entry_value(const struct debug_entry *entry, enum field field)
{
    return (struct value){entry->kinds[field], entry->kinds[field] ? entry->numbers[field] : 0};
}

enum { SIZE_VARIES = UINT16_MAX };

struct abbreviation {
    const uint8_t *attributes;
    uint32_t code;
    uint16_t attributes_size;
    uint16_t entry_size; /* or SIZE_VARIES */
    uint16_t tag;
    bool has_children, has_code;
};

/* The tables of abbreviations that were parsed lately. They point into sections, so empty them when
 * one goes. Zeroed ones are empty. */
struct abbreviations {
    struct vector all;
    struct abbreviation_table {
        const uint8_t *bytes;
        struct format format;
        uint32_t first, count;
    } recent[512];
};

static inline void abbreviations_empty(struct abbreviations *abbreviations)
{
    abbreviations->all.size = 0;
    memset(abbreviations->recent, 0, sizeof abbreviations->recent);
}

/* Keeps them from growing without end. No unit may be open. */
static inline void abbreviations_bound(struct abbreviations *abbreviations)
{
    if (abbreviations->all.size > 1 << 20)
        abbreviations_empty(abbreviations);
}

/* Where a unit's parts of its sections begin. All are 0 outside a .dwp package. */
struct unit_place {
    uint64_t info, abbrev, str_offsets, rnglists;
};

struct unit {
    struct debug_file *file;
    struct abbreviations *abbreviations;
    struct abbreviation_table table;
    struct format format;
    uint8_t type; /* DW_UT_compile before DWARF 5 */
    uint64_t start, children, end;
    uint64_t split_id;
    uint64_t base_address, strings_base, addresses_base;
    uint64_t lists_base;  /* for the index of a range list */
    uint64_t ranges_base; /* for its offset */
    struct debug_entry root;
};

/* Where the unit at an offset ends, which is where the next starts; 0 if there is none. */
uint64_t usp_unit_end(struct debug_file *file, uint64_t start);

/* Reads the header and the root. False, with a flaw noted, if they are damaged. */
bool usp_unit_open(struct unit *unit, struct debug_file *file, struct abbreviations *abbreviations,
                   struct unit_place place);

/* The same for the unit that holds an offset. */
bool usp_unit_open_around(struct unit *unit, struct debug_file *file,
                          struct abbreviations *abbreviations, uint64_t offset);

const struct abbreviation *usp_unit_search_abbreviation(const struct unit *unit, uint64_t code);

/* Null if the unit has no such code. It lasts until another unit is opened. */
static inline const struct abbreviation *unit_abbreviation(const struct unit *unit, uint64_t code)
{
    /* Compilers count up from 1. */
    if (likely(code - 1 < unit->table.count)) {
        const struct abbreviation *guess =
            VECTOR_AT(unit->abbreviations->all, struct abbreviation, unit->table.first + code - 1);
        if (likely(guess->code == code))
            return guess;
    }
    return usp_unit_search_abbreviation(unit, code);
}

/* Both take the values of an entry, whose code has been read. */
void usp_entry_read(struct debug_entry *entry, const struct unit *unit,
                    const struct abbreviation *abbreviation, struct reader *reader);
void usp_entry_skip(const struct unit *unit, const struct abbreviation *abbreviation,
                    struct reader *reader);

/* Reads the entry at an offset in the unit. Returns where it ends, or 0 with a flaw noted. */
uint64_t usp_entry_read_at(struct debug_entry *entry, const struct unit *unit, uint64_t offset);

/* Null if the value is no string, or cannot be read. */
const char *usp_unit_string(const struct unit *unit, struct value value);

/* False if the value is no address, or cannot be read. */
bool usp_unit_address(const struct unit *unit, struct value value, uint64_t *address);
