#include "dwarf/expr.h"

#include "dwarf/opcodes.h"
#include "dwarf/pointer.h"

struct evaluation {
    const struct dwarf_machine *machine;
    struct span code;
    struct reader reader;
    enum unspool_end end; /* a callback's failure; any other fails the reader */
    size_t depth;
    uint64_t stack[DWARF_EXPR_DEPTH];
};

static void push(struct evaluation *run, uint64_t value)
{
    if (run->depth < DWARF_EXPR_DEPTH)
        run->stack[run->depth++] = value;
    else
        reader_fail(&run->reader);
}

static uint64_t pick(struct evaluation *run, size_t index)
{
    if (index < run->depth)
        return run->stack[run->depth - 1 - index];
    reader_fail(&run->reader);
    return 0;
}

static uint64_t pop(struct evaluation *run)
{
    uint64_t value = pick(run, 0);
    run->depth -= run->depth > 0;
    return value;
}

static void push_register(struct evaluation *run, uint64_t number, bool has_offset)
{
    uint64_t offset = has_offset ? reader_sleb(&run->reader) : 0;
    uint64_t value = 0;
    if (!run->reader.failed)
        run->end = run->machine->reg(run->machine->arg, number, &value);
    push(run, value + offset);
}

static void dereference(struct evaluation *run, unsigned size, bool has_space)
{
    uint64_t address = pop(run), value = 0;
    if (has_space) /* there is only one */
        pop(run);
    if (size < 1 || size > 8)
        reader_fail(&run->reader);
    if (!run->reader.failed)
        run->end = run->machine->load(run->machine->arg, address, size, &value);
    push(run, value);
}

static void jump(struct evaluation *run, bool is_taken)
{
    int64_t distance = reader_int(&run->reader, 2);
    if (!is_taken || run->reader.failed)
        return;
    uint64_t target = run->reader.rest.address + distance;
    if (span_holds(run->code, target, 0))
        run->reader.rest = span_from(run->code, target);
    else
        reader_fail(&run->reader);
}

/* Moves the top of the stack under the `count` - 1 entries below it. */
static void rotate(struct evaluation *run, size_t count)
{
    if (run->depth < count) {
        reader_fail(&run->reader);
        return;
    }
    uint64_t *first = run->stack + run->depth - count;
    uint64_t top = first[count - 1];
    for (size_t i = count - 1; i; i--)
        first[i] = first[i - 1];
    first[0] = top;
}

/* Fails the reader on an opcode that it does not know, so it comes last. */
static uint64_t combine(struct evaluation *run, uint8_t opcode)
{
    uint64_t b = pop(run), a = pop(run);
    switch (opcode) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        if (!b)
            break;
        return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case DW_OP_mod:
        if (!b)
            break;
        return a % b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (int64_t)a >> MIN(b, 63);
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    default:
        break;
    }
    reader_fail(&run->reader);
    return 0;
}

static void push_encoded_address(struct evaluation *run)
{
    uint8_t encoding = reader_byte(&run->reader);
    /* A rule does not know where its bytes lie, so only absolute forms have a meaning. */
    if (encoding & DW_EH_PE_BASE)
        reader_fail(&run->reader);
    push(run,
         usp_dwarf_pointer(&run->reader, encoding, &(struct dwarf_bases){0}) + run->machine->bias);
    if (encoding & DW_EH_PE_indirect)
        dereference(run, 8, false);
}

/* The operators that come in runs: const1u to const8s, and 32 each of lit, reg and breg. */
static bool execute_numbered(struct evaluation *run, uint8_t opcode)
{
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        size_t size = (size_t)1 << (opcode - DW_OP_const1u) / 2;
        push(run, opcode & 1 ? (uint64_t)reader_int(&run->reader, size)
                             : reader_uint(&run->reader, size));
    } else if (opcode >= DW_OP_lit0 && opcode < DW_OP_reg0) {
        push(run, opcode - DW_OP_lit0);
    } else if (opcode >= DW_OP_reg0 && opcode < DW_OP_regx) {
        push_register(run, (opcode - DW_OP_reg0) % 32, opcode >= DW_OP_breg0);
    } else {
        return false;
    }
    return true;
}

static void execute(struct evaluation *run, uint8_t opcode)
{
    struct reader *reader = &run->reader;
    uint64_t value;
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_addr:
        push(run, reader_uint(reader, 8) + run->machine->bias);
        break;
    case DW_OP_GNU_encoded_addr:
        push_encoded_address(run);
        break;
    case DW_OP_constu:
    case DW_OP_consts:
        push(run, reader_leb(reader, opcode == DW_OP_consts));
        break;
    case DW_OP_regx:
    case DW_OP_bregx:
        push_register(run, reader_uleb(reader), opcode == DW_OP_bregx);
        break;
    case DW_OP_deref:
    case DW_OP_xderef:
        dereference(run, 8, opcode == DW_OP_xderef);
        break;
    case DW_OP_deref_size:
    case DW_OP_xderef_size:
        dereference(run, reader_byte(reader), opcode == DW_OP_xderef_size);
        break;
    case DW_OP_drop:
        pop(run);
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(run, pick(run, opcode == DW_OP_over));
        break;
    case DW_OP_pick:
        push(run, pick(run, reader_byte(reader)));
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        rotate(run, opcode == DW_OP_swap ? 2 : 3);
        break;
    case DW_OP_abs:
        value = pop(run);
        push(run, (int64_t)value < 0 ? -value : value);
        break;
    case DW_OP_neg:
        push(run, -pop(run));
        break;
    case DW_OP_not:
        push(run, ~pop(run));
        break;
    case DW_OP_plus_uconst:
        value = pop(run);
        push(run, value + reader_uleb(reader));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        jump(run, opcode == DW_OP_skip || pop(run));
        break;
    default:
        if (!execute_numbered(run, opcode))
            push(run, combine(run, opcode));
    }
}

enum unspool_end usp_dwarf_expr(const struct dwarf_machine *machine, struct span code,
                                const uint64_t *cfa, uint64_t *result)
{
    struct evaluation run = {.machine = machine, .code = code, .reader = {.rest = code}};
    if (cfa)
        push(&run, *cfa);
    for (unsigned steps = 0; run.reader.rest.size; steps++) {
        if (steps == DWARF_EXPR_STEPS)
            return UNSPOOL_END_BAD_INFO;
        execute(&run, reader_byte(&run.reader));
        if (run.end)
            return run.end;
    }
    *result = pop(&run);
    return run.reader.failed ? UNSPOOL_END_BAD_INFO : END_NONE;
}
