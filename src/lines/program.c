#include "lines/program.h"

#include "lines/ranges.h"

/* Most of the files that a unit lists only declare things, so paths are put together on demand. */
struct path {
    struct value name;
    uint64_t directory;
    bool is_used;
};

struct header {
    struct format format;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct span operand_counts;
};

/* ---- Files ---- */

static void add_path(struct draft *draft, struct vector *list, struct path path)
{
    const uint32_t unknown = 0;
    if (VECTOR_COUNT(*list, struct path) < NO_FILE &&
        (list != &draft->paths ||
         draft_add(draft, &draft->parts[PART_FILES], &unknown, sizeof unknown)))
        draft_add(draft, list, &path, sizeof path);
}

/* Before DWARF 5. False at the end of the list. */
static bool read_old_path(struct draft *draft, struct vector *list, struct reader *reader)
{
    const char *name = read_string(reader);
    if (!name || !name[0])
        return false;
    struct path path = {.name = {VALUE_TEXT, (uintptr_t)name}};
    if (list == &draft->paths) {
        path.directory = reader_uleb(reader);
        reader_uleb(reader); /* its time */
        reader_uleb(reader); /* its size */
    }
    add_path(draft, list, path);
    return true;
}

static void read_paths(struct draft *draft, struct vector *list, struct reader *reader,
                       struct format format)
{
    if (format.version < 5) {
        add_path(draft, list, (struct path){0}); /* they count from 1 */
        while (read_old_path(draft, list, reader))
            continue;
        return;
    }
    unsigned field_count = reader_byte(reader);
    const struct reader fields = *reader;
    for (unsigned i = 0; i < 2 * field_count; i++)
        reader_uleb(reader);
    uint64_t count = reader_uleb(reader);
    if (count > reader->rest.size)
        reader_fail(reader);
    for (; count && !reader->failed; count--) {
        struct path path = {0};
        struct reader field = fields;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = reader_uleb(&field);
            struct value value = read_value(reader, reader_uleb(&field), format);
            if (content == DW_LNCT_path)
                path.name = value;
            else if (content == DW_LNCT_directory_index)
                path.directory = value.number;
        }
        add_path(draft, list, path);
    }
}

static const char *directory_name(const struct draft *draft, const struct unit *unit,
                                  uint64_t number)
{
    if (number >= VECTOR_COUNT(draft->directories, struct path))
        return NULL;
    return usp_unit_string(unit, VECTOR_AT(draft->directories, struct path, number)->name);
}

void usp_program_use_file(struct draft *draft, const struct unit *unit, uint64_t file)
{
    if (file >= VECTOR_COUNT(draft->paths, struct path))
        return;
    struct path *path = VECTOR_AT(draft->paths, struct path, file);
    if (path->is_used)
        return;
    path->is_used = true;

    /* Directory 0 is that of the compilation, and the others may be relative to it. */
    const char *pieces[3] = {NULL, NULL, usp_unit_string(unit, path->name)};
    if (!pieces[2])
        return;
    if (pieces[2][0] != '/')
        pieces[1] = directory_name(draft, unit, path->directory);
    if (pieces[2][0] != '/' && (!pieces[1] || (pieces[1][0] != '/' && path->directory))) {
        pieces[0] = usp_unit_string(unit, entry_value(&unit->root, FIELD_DIRECTORY));
        pieces[0] = pieces[0] ? pieces[0] : directory_name(draft, unit, 0);
    }
    uint32_t text = usp_draft_text(draft, pieces, COUNT_OF(pieces));
    *VECTOR_AT(draft->parts[PART_FILES], uint32_t, file) = text;
}

/* ---- The header ---- */

/* Gives the opcodes; a failed reader if the header is damaged. */
static struct reader read_header(struct draft *draft, const struct unit *unit,
                                 struct header *header)
{
    struct format *format = &header->format;
    uint64_t offset = entry_value(&unit->root, FIELD_LINES).number;
    struct reader program = debug_reader(unit->file, DEBUG_LINE, offset, 12);
    uint64_t length = read_length(&program, &format->offset_size);
    program = debug_reader(unit->file, DEBUG_LINE, program.rest.address, length);

    uint64_t version = reader_uint(&program, 2);
    format->version = version;
    format->address_size = unit->format.address_size;
    reader_span(&program, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    struct reader reader = {.rest =
                                reader_span(&program, read_sized(&program, format->offset_size))};
    header->instruction_size = reader_byte(&reader);
    reader_span(&reader, version >= 4 ? 2 : 1); /* operations to an instruction, and is_stmt */
    header->line_base = (int8_t)reader_int(&reader, 1);
    header->line_range = reader_byte(&reader);
    header->opcode_base = reader_byte(&reader);
    header->operand_counts = reader_span(&reader, header->opcode_base - (uint64_t)1);
    if (version < 2 || version > 5 || !header->line_range)
        reader_fail(&reader);
    read_paths(draft, &draft->directories, &reader, *format);
    read_paths(draft, &draft->paths, &reader, *format);
    if (reader.failed)
        reader_fail(&program);
    return program;
}

/* ---- The state machine ---- */

struct machine {
    struct draft *draft;
    const struct unit *unit;
    uint64_t address, file, line, column;
    uint64_t used_file;
    size_t first_row; /* of this sequence */
    bool has_rows, is_discarded;
};

static void start_sequence(struct machine *machine)
{
    *machine =
        (struct machine){.draft = machine->draft,
                         .unit = machine->unit,
                         .file = 1,
                         .line = 1,
                         .used_file = NO_FILE,
                         .first_row = VECTOR_COUNT(machine->draft->parts[PART_ROWS], struct pair)};
}

static ALWAYS_INLINE void add_row(struct machine *machine)
{
    struct draft *draft = machine->draft;
    struct vector *rows = &draft->parts[PART_ROWS];
    struct pair row = {machine->address,
                       position_of(machine->file, (uint32_t)machine->line, machine->column)};
    if (!machine->has_rows && !debug_is_code(draft->files, machine->address))
        machine->is_discarded = true;
    if (machine->is_discarded)
        return;
    if (machine->file != machine->used_file)
        usp_program_use_file(draft, machine->unit, machine->file);
    machine->used_file = machine->file;

    /* Of several rows at one address, the last counts. */
    struct pair *last = machine->has_rows
                            ? VECTOR_AT(*rows, struct pair, VECTOR_COUNT(*rows, struct pair) - 1)
                            : NULL;
    if (last && last->key == row.key)
        *last = row;
    else if (!last || last->value != row.value)
        machine->has_rows |= draft_add(draft, rows, &row, sizeof row);
}

static ALWAYS_INLINE void end_sequence(struct machine *machine)
{
    struct draft *draft = machine->draft;
    size_t first = machine->first_row, end = VECTOR_COUNT(draft->parts[PART_ROWS], struct pair);
    if (machine->has_rows && end <= UINT32_MAX)
        usp_ranges_add(&draft->intervals, draft->files,
                       VECTOR_AT(draft->parts[PART_ROWS], struct pair, first)->key,
                       machine->address, (uint64_t)first << 32 | (end - first));
    start_sequence(machine);
}

static ALWAYS_INLINE void run_extended(struct machine *machine, struct span operation)
{
    struct reader reader = {operation, false};
    uint8_t opcode = reader_byte(&reader);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->address = read_sized(&reader, reader.rest.size);
    else if (opcode == DW_LNE_define_file)
        read_old_path(machine->draft, &machine->draft->paths, &reader);
}

void usp_program_run(struct draft *draft, const struct unit *unit)
{
    if (unit->root.kinds[FIELD_LINES] != VALUE_NUMBER)
        return;
    struct header header;
    struct reader program = read_header(draft, unit, &header);
    struct machine machine = {.draft = draft, .unit = unit};
    start_sequence(&machine);
    while (program.rest.size) {
        unsigned opcode = reader_byte(&program);
        if (opcode >= header.opcode_base) {
            opcode -= header.opcode_base;
            machine.address += opcode / header.line_range * header.instruction_size;
            machine.line += header.line_base + (int)(opcode % header.line_range);
            add_row(&machine);
        } else if (opcode == DW_LNS_set_column) {
            machine.column = reader_uleb(&program);
        } else if (opcode == DW_LNS_copy) {
            add_row(&machine);
        } else if (opcode == DW_LNS_advance_line) {
            machine.line += reader_sleb(&program);
        } else if (opcode == DW_LNS_extended) {
            run_extended(&machine, reader_span(&program, reader_uleb(&program)));
        } else if (opcode == DW_LNS_set_file) {
            machine.file = reader_uleb(&program);
        } else if (opcode == DW_LNS_advance_pc) {
            machine.address += reader_uleb(&program) * header.instruction_size;
        } else if (opcode == DW_LNS_const_add_pc) {
            machine.address +=
                (255U - header.opcode_base) / header.line_range * header.instruction_size;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            machine.address += reader_uint(&program, 2);
        } else {
            for (unsigned count = header.operand_counts.data[opcode - 1]; count; count--)
                reader_uleb(&program);
        }
    }
    if (program.failed || machine.has_rows)
        debug_flaw(draft->files, -UNSPOOL_EDWARF);
    usp_draft_map(draft, PART_SEQUENCES);
}
