/* For one address, remembered states take no storage. A remember_state whose restore_state comes
 * before the wanted address has no net effect, so everything between the two is only skimmed. If
 * the address turns up first, the skimmed part is run again for real, and its state is never
 * needed. */
#include "dwarf/row.h"

#include "common/cold.h"
#include "dwarf/opcodes.h"

/* Each state still remembered at the address costs one more pass over the program. */
enum { OPEN_STATES_MAX = 256 };

struct instruction {
    enum {
        DO_NOTHING,
        DO_ADVANCE,
        DO_SET_LOCATION,
        DO_RULE,
        DO_RESTORE_RULE,
        DO_CFA,
        DO_CFA_REGISTER,
        DO_CFA_OFFSET,
        DO_CFA_EXPRESSION,
        DO_REMEMBER,
        DO_RESTORE_STATE,
        DO_ARGS_SIZE,
    } action;
    enum dwarf_rule_kind kind;
    uint64_t column;
    uint64_t operand; /* a location, offset, register or expression size */
    const uint8_t *code;
};

static ALWAYS_INLINE struct instruction act(int action, uint64_t column, uint64_t operand)
{
    return (struct instruction){.action = action, .column = column, .operand = operand};
}

static ALWAYS_INLINE struct instruction rule(enum dwarf_rule_kind kind, uint64_t column,
                                             uint64_t operand)
{
    return (struct instruction){DO_RULE, kind, column, operand, NULL};
}

static ALWAYS_INLINE struct instruction with_code(struct instruction instruction,
                                                  struct reader *reader)
{
    struct span code = reader_span(reader, reader_uleb(reader));
    if (code.size > UINT32_MAX)
        reader_fail(reader);
    instruction.code = code.data;
    instruction.operand = code.size;
    return instruction;
}

/* The instructions that start with a register number. Unsigned arithmetic lets hostile factors
 * wrap instead of overflowing. */
static ALWAYS_INLINE struct instruction decode_with_column(uint8_t opcode, struct reader *reader,
                                                           uint64_t factor)
{
    uint64_t column = reader_uleb(reader);
    switch (opcode) {
    case DW_CFA_offset_extended:
        return rule(RULE_OFFSET, column, factor * reader_uleb(reader));
    case DW_CFA_offset_extended_sf:
        return rule(RULE_OFFSET, column, factor * reader_sleb(reader));
    case DW_CFA_GNU_negative_offset_extended:
        return rule(RULE_OFFSET, column, -factor * reader_uleb(reader));
    case DW_CFA_val_offset:
        return rule(RULE_VAL_OFFSET, column, factor * reader_uleb(reader));
    case DW_CFA_val_offset_sf:
        return rule(RULE_VAL_OFFSET, column, factor * reader_sleb(reader));
    case DW_CFA_undefined:
        return rule(RULE_UNDEFINED, column, 0);
    case DW_CFA_same_value:
        return rule(RULE_SAME, column, 0);
    case DW_CFA_register:
        return rule(RULE_REGISTER, column, reader_uleb(reader));
    case DW_CFA_expression:
        return with_code(rule(RULE_EXPRESSION, column, 0), reader);
    case DW_CFA_val_expression:
        return with_code(rule(RULE_VAL_EXPRESSION, column, 0), reader);
    case DW_CFA_restore_extended:
        return act(DO_RESTORE_RULE, column, 0);
    case DW_CFA_def_cfa_sf:
        return act(DO_CFA, column, factor * reader_sleb(reader));
    default:
        reader_fail(reader);
        return act(DO_NOTHING, 0, 0);
    }
}

static NOINLINE struct instruction decode_rare(uint8_t opcode, struct reader *reader,
                                               const struct dwarf_fde *fde)
{
    uint64_t factor = fde->data_align;
    switch (opcode) {
    /* On aarch64 these three say how the return address is signed. A walk strips every one. */
    case DW_CFA_AARCH64_set_ra_state:
        reader_uleb(reader);
        reader_sleb(reader);
        return act(DO_NOTHING, 0, 0);
    case DW_CFA_AARCH64_negate_ra_state_with_pc:
    case DW_CFA_GNU_window_save:
        return act(DO_NOTHING, 0, 0);
    case DW_CFA_set_loc:
        return act(DO_SET_LOCATION, 0,
                   usp_dwarf_pointer(reader, fde->address_encoding, &fde->bases));
    case DW_CFA_advance_loc4:
        return act(DO_ADVANCE, 0, reader_uint(reader, 4));
    case DW_CFA_MIPS_advance_loc8:
        return act(DO_ADVANCE, 0, reader_uint(reader, 8));
    case DW_CFA_def_cfa_offset_sf:
        return act(DO_CFA_OFFSET, 0, factor * reader_sleb(reader));
    case DW_CFA_def_cfa_expression:
        return with_code(act(DO_CFA_EXPRESSION, 0, 0), reader);
    case DW_CFA_GNU_args_size:
        return act(DO_ARGS_SIZE, 0, reader_uleb(reader));
    default:
        return decode_with_column(opcode, reader, factor);
    }
}

/* What compilers emit for ordinary functions, commonest first. */
static ALWAYS_INLINE struct instruction decode(struct reader *reader, const struct dwarf_fde *fde)
{
    uint8_t opcode = reader_byte(reader), low = opcode % 0x40;
    if (opcode - low == DW_CFA_advance_loc)
        return act(DO_ADVANCE, 0, low);
    if (opcode == DW_CFA_def_cfa_offset)
        return act(DO_CFA_OFFSET, 0, reader_uleb(reader));
    if (opcode - low == DW_CFA_offset)
        return rule(RULE_OFFSET, low, (uint64_t)fde->data_align * reader_uleb(reader));
    if (opcode - low == DW_CFA_restore)
        return act(DO_RESTORE_RULE, low, 0);
    if (opcode == DW_CFA_nop)
        return act(DO_NOTHING, 0, 0);
    if (opcode == DW_CFA_advance_loc1)
        return act(DO_ADVANCE, 0, reader_uint(reader, 1));
    if (opcode == DW_CFA_advance_loc2)
        return act(DO_ADVANCE, 0, reader_uint(reader, 2));
    if (opcode == DW_CFA_remember_state)
        return act(DO_REMEMBER, 0, 0);
    if (opcode == DW_CFA_restore_state)
        return act(DO_RESTORE_STATE, 0, 0);
    if (opcode == DW_CFA_def_cfa_register)
        return act(DO_CFA_REGISTER, reader_uleb(reader), 0);
    if (likely(opcode == DW_CFA_def_cfa)) {
        uint64_t column = reader_uleb(reader);
        return act(DO_CFA, column, reader_uleb(reader));
    }
    /* On a copy, so that the interpreter's own reader can stay in registers. */
    struct reader copy = *reader;
    struct instruction instruction = decode_rare(opcode, &copy, fde);
    *reader = copy;
    return instruction;
}

struct interpreter {
    const struct dwarf_fde *fde;
    struct dwarf_row *row;
    const struct dwarf_rule *initial; /* the CIE's rules */
    unsigned initial_count;           /* 0 while the CIE runs */
    /* Kept across an expression: hand-written code returns to a register rule by naming only one
     * of the two, and libgcc accepts that. */
    uint64_t cfa_column, cfa_offset;
};

/* The column of a register beyond the first few, for which the row is widened; or DWARF_COLUMNS. */
static NOINLINE unsigned widen(struct dwarf_row *row, uint64_t number)
{
    unsigned column = row->room < DWARF_COLUMNS ? DWARF_COLUMNS : dwarf_column(number);
    if (column < DWARF_COLUMNS && row->columns < DWARF_COLUMNS) {
        memset(row->rules + COLUMNS_FEW, 0, (DWARF_COLUMNS - COLUMNS_FEW) * sizeof *row->rules);
        memset(row->cfa_at_rule, 0, sizeof row->cfa_at_rule);
        row->columns = DWARF_COLUMNS;
    }
    return column;
}

static ALWAYS_INLINE bool find_column(struct dwarf_row *row, uint64_t *number)
{
    return likely(*number < COLUMNS_FEW) || (*number = widen(row, *number)) < DWARF_COLUMNS;
}

static ALWAYS_INLINE void set_rule(struct dwarf_rule *target, struct instruction instruction)
{
    *target = (struct dwarf_rule){.kind = instruction.kind};
    if (instruction.kind == RULE_REGISTER) {
        target->reg = dwarf_column(instruction.operand);
    } else if (instruction.kind >= RULE_EXPRESSION) {
        target->code = instruction.code;
        target->code_size = instruction.operand;
    } else {
        target->offset = (int64_t)instruction.operand;
    }
}

static ALWAYS_INLINE void apply(struct interpreter *state, struct instruction instruction)
{
    struct dwarf_row *row = state->row;
    switch (instruction.action) {
    case DO_RULE:
        if (!find_column(row, &instruction.column))
            break;
        set_rule(&row->rules[instruction.column], instruction);
        if (unlikely(instruction.kind == RULE_EXPRESSION) && instruction.column >= COLUMNS_FEW)
            row->cfa_at_rule[dwarf_rule_group(row, instruction.column)] = row->cfa;
        break;
    case DO_RESTORE_RULE:
        if (find_column(row, &instruction.column))
            row->rules[instruction.column] = instruction.column < state->initial_count
                                                 ? state->initial[instruction.column]
                                                 : (struct dwarf_rule){0};
        break;
    case DO_CFA:
        state->cfa_offset = instruction.operand;
        /* fall through */
    case DO_CFA_REGISTER:
        state->cfa_column = instruction.column;
        row->cfa.kind = RULE_REGISTER;
        break;
    case DO_CFA_OFFSET:
        state->cfa_offset = instruction.operand;
        /* gcc leaves the expression of an SVE frame so. No machine with few columns does. */
        if (unlikely(state->cfa_column >= COLUMNS_FEW))
            row->cfa.kind = RULE_REGISTER;
        break;
    case DO_CFA_EXPRESSION:
        instruction.kind = RULE_VAL_EXPRESSION;
        set_rule(&row->cfa, instruction);
        break;
    default:
        break;
    }
}

static ALWAYS_INLINE bool is_move(struct instruction instruction)
{
    return instruction.action == DO_ADVANCE || instruction.action == DO_SET_LOCATION;
}

static ALWAYS_INLINE uint64_t moved(const struct dwarf_fde *fde, uint64_t location,
                                    struct instruction instruction)
{
    return instruction.action == DO_ADVANCE ? location + instruction.operand * fde->code_align
                                            : instruction.operand;
}

static DWARF_PATH NOINLINE bool run(struct interpreter *state, struct span program,
                                    uint64_t address)
{
    struct dwarf_row *row = state->row;
    struct reader reader = {.rest = program};
    struct span skimmed = program;
    uint64_t location = row->start, skimmed_location = 0;
    size_t skim_depth = 0;

    for (unsigned open_states = 0; open_states <= OPEN_STATES_MAX; open_states++) {
        while (reader.rest.size) {
            struct instruction instruction = decode(&reader, state->fde);
            if (is_move(instruction)) {
                uint64_t next = moved(state->fde, location, instruction);
                if (unlikely(next < location))
                    return false;
                if (next > address) {
                    row->end = MIN(next, row->end);
                    break;
                }
                location = next;
            } else if (instruction.action == DO_REMEMBER) {
                if (!skim_depth++) {
                    skimmed = reader.rest;
                    skimmed_location = location;
                }
            } else if (instruction.action == DO_RESTORE_STATE) {
                if (!skim_depth--)
                    return false;
            } else if (instruction.action == DO_ARGS_SIZE) { /* no part of a remembered state */
                row->args_size = instruction.operand;
            } else if (!skim_depth) {
                apply(state, instruction);
            }
        }
        if (!skim_depth || reader.failed) {
            row->start = location;
            return !reader.failed;
        }
        reader.rest = skimmed;
        location = skimmed_location;
        skim_depth = 0;
    }
    return false;
}

/* Runs the CIE's program. */
static ALWAYS_INLINE bool start(struct interpreter *state, uint64_t address, unsigned room)
{
    const struct dwarf_fde *fde = state->fde;
    struct dwarf_row *row = state->row;
    if (fde->ra_column >= COLUMN_VECTOR_LENGTH)
        return false;
    memset(row, 0, offsetof(struct dwarf_row, rules[COLUMNS_FEW]));
    row->start = fde->start;
    row->end = fde->end;
    row->ra_column = fde->ra_column;
    row->is_signal_frame = fde->is_signal_frame;
    row->columns = COLUMNS_FEW;
    row->room = room;
    return run(state, fde->cie_program, address);
}

/* Keeps the CIE's rules in `initial`, which has room for the row's. */
static ALWAYS_INLINE void keep_initial(struct interpreter *state, struct dwarf_rule *initial)
{
    const struct dwarf_row *row = state->row;
    state->initial = likely(row->columns == COLUMNS_FEW)
                         ? memcpy(initial, row->rules, COLUMNS_FEW * sizeof *initial)
                         : memcpy(initial, row->rules, row->columns * sizeof *initial);
    state->initial_count = row->columns;
}

static ALWAYS_INLINE void complete_cfa(const struct interpreter *state)
{
    if (state->row->cfa.kind == RULE_REGISTER)
        state->row->cfa = (struct dwarf_rule){.kind = RULE_REGISTER,
                                              .reg = dwarf_column(state->cfa_column),
                                              .offset = (int64_t)state->cfa_offset};
}

DWARF_PATH bool usp_dwarf_cut_row(const struct dwarf_fde *fde, uint64_t address,
                                  struct dwarf_row *row, unsigned columns)
{
    struct interpreter state = {.fde = fde, .row = row};
    if (!start(&state, address, columns))
        return false;
    struct dwarf_rule initial[row->columns];
    keep_initial(&state, initial);
    if (!run(&state, fde->program, address))
        return false;
    complete_cfa(&state);
    return true;
}

bool usp_dwarf_row(const struct dwarf_fde *fde, uint64_t address, struct dwarf_row *row)
{
    return usp_dwarf_cut_row(fde, address, row, DWARF_COLUMNS);
}

void usp_dwarf_rows(const struct dwarf_fde *fde, dwarf_row_fn *visit, void *arg)
{
    struct dwarf_row row;
    struct interpreter state = {.fde = fde, .row = &row};
    struct dwarf_rule initial[DWARF_COLUMNS];
    struct {
        struct interpreter state;
        struct dwarf_row row;
    } remembered[8];
    size_t depth = 0;
    if (!start(&state, fde->start, DWARF_COLUMNS) || row.end != fde->end)
        return;
    keep_initial(&state, initial);

    for (struct reader reader = {.rest = fde->program}; row.start < fde->end;) {
        struct instruction instruction =
            reader.rest.size ? decode(&reader, fde) : act(DO_SET_LOCATION, 0, fde->end);
        if (unlikely(reader.failed))
            return;
        if (is_move(instruction)) {
            row.end = MIN(moved(fde, row.start, instruction), fde->end);
            if (unlikely(row.end < row.start))
                return;
            complete_cfa(&state);
            if (row.end != row.start)
                visit(&row, arg);
            row.start = row.end;
        } else if (instruction.action == DO_REMEMBER) {
            if (depth == COUNT_OF(remembered))
                return;
            remembered[depth].state = state;
            remembered[depth++].row = row;
        } else if (instruction.action == DO_RESTORE_STATE) {
            if (!depth--)
                return;
            state = remembered[depth].state;
            row.cfa = remembered[depth].row.cfa;
            row.columns = remembered[depth].row.columns;
            memcpy(row.rules, remembered[depth].row.rules, row.columns * sizeof *row.rules);
            memcpy(row.cfa_at_rule, remembered[depth].row.cfa_at_rule, sizeof row.cfa_at_rule);
        } else if (instruction.action == DO_ARGS_SIZE) {
            row.args_size = instruction.operand;
        } else {
            apply(&state, instruction);
        }
    }
}
