/* Encodings are those of the Intel SDM, volume 2, chapter 2 and appendix A. */
#include "x86_64/guess/decode.h"

#include "common/reader.h"

/* What follows each opcode:
 *   .  nothing     m  ModRM              b  imm8     B  ModRM, imm8      w  imm16
 *   z  imm16/32    Z  ModRM, imm16/32    d  rel32    v  imm16/32/64      a  an address
 *   e  imm16, imm8                       t, T  as B, Z for `test`, and otherwise as m
 *   p  a prefix    r  REX                x  an escape to another map     !  invalid */
static const char one_byte_forms[] = "mmmmbz!!mmmmbz!x"
                                     "mmmmbz!!mmmmbz!!"
                                     "mmmmbzp!mmmmbzp!"
                                     "mmmmbzp!mmmmbzp!"
                                     "rrrrrrrrrrrrrrrr"
                                     "................"
                                     "!!xmppppzZbB!!!!"
                                     "bbbbbbbbbbbbbbbb"
                                     "BZ!Bmmmmmmmmmmmm"
                                     "..........!....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.!!.b!!"
                                     "mmmm!!!.mmmmmmmm"
                                     "bbbbbbbbdd!b...."
                                     "p!pp..tT......mm";

static const char two_byte_forms[] = "mmmm!.....!.!m.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmm!!!!mmmmmmmm"
                                     "......!.x!x!!!!!"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

_Static_assert(sizeof one_byte_forms == 257 && sizeof two_byte_forms == 257, "one per opcode");

/* VEX, EVEX and XOP, after their first byte. They store register bits inverted. */
static char read_vector_opcode(struct reader *reader, uint8_t escape, struct encoding *encoding)
{
    enum { SHORT_VEX = 0xc5, EVEX = 0x62, MAP_XOP_IMM8 = 0x800, VZEROUPPER = 0x77, REPEAT = 2 };
    uint8_t first = reader_byte(reader), second = escape == SHORT_VEX ? first : reader_byte(reader);
    unsigned map = escape == SHORT_VEX ? MAP_0F : (first & (escape == EVEX ? 7 : 31)) << 8;
    encoding->rex = (uint8_t)~first >> 5 & (escape == SHORT_VEX ? REX_R : REX_R | REX_X | REX_B);
    encoding->third = (uint8_t)~second >> 3 & 15;
    encoding->is_repeated = (second & 3) == REPEAT;
    if (escape == EVEX)
        reader_byte(reader);
    uint8_t opcode = reader_byte(reader);
    encoding->opcode = VECTOR | map | opcode;
    if (map == MAP_0F && (opcode == VZEROUPPER || two_byte_forms[opcode] == 'B'))
        return two_byte_forms[opcode];
    return map == MAP_0F3A || map == MAP_XOP_IMM8 ? 'B' : 'm';
}

/* Reads the prefixes and the opcode, and returns the form of the rest. */
static char read_opcode(struct reader *reader, struct encoding *encoding)
{
    uint8_t byte;
    char form;
    while ((form = one_byte_forms[byte = reader_byte(reader)]) == 'p' || form == 'r') {
        encoding->rex = form == 'r' ? byte : 0;
        encoding->is_16_bit |= byte == 0x66;
        encoding->has_short_address |= byte == 0x67;
        encoding->has_segment |= byte == 0x64 || byte == 0x65;
        encoding->is_untracked |= byte == 0x3e;
        encoding->is_repeated |= byte == 0xf3;
    }
    encoding->opcode = byte;
    bool is_xop = byte == 0x8f && reader->rest.size && *reader->rest.data & 0x38;
    if (form != 'x' && !is_xop)
        return form;

    if (byte != 0x0f)
        return read_vector_opcode(reader, byte, encoding);
    byte = reader_byte(reader);
    if (two_byte_forms[byte] == 'x') {
        encoding->opcode = (byte == 0x3a ? MAP_0F3A : MAP_0F38) | reader_byte(reader);
        return byte == 0x3a ? 'B' : 'm';
    }
    encoding->opcode = MAP_0F | byte;
    return two_byte_forms[byte];
}

static void read_operands(struct reader *reader, struct encoding *encoding)
{
    uint8_t modrm = reader_byte(reader), mode = modrm >> 6, base = modrm & 7;
    encoding->group = modrm >> 3 & 7;
    encoding->reg = encoding_extend(encoding, encoding->group, REX_R);
    if (mode == 3) {
        encoding->direct = encoding_extend(encoding, base, REX_B);
        return;
    }
    bool has_sib = base == CPU_RSP;
    if (has_sib) {
        uint8_t sib = reader_byte(reader);
        uint8_t index = encoding_extend(encoding, sib >> 3, REX_X);
        encoding->index = index == CPU_RSP ? CPU_NONE : index;
        encoding->scale = sib >> 6;
        base = sib & 7;
    }
    bool has_no_base = mode == 0 && base == CPU_RBP;
    if (mode == 1)
        encoding->displacement = reader_int(reader, 1);
    else if (mode == 2 || has_no_base)
        encoding->displacement = reader_int(reader, 4);

    if (!encoding->has_short_address && !encoding->has_segment && !(has_no_base && has_sib))
        encoding->base = has_no_base ? CPU_RIP : encoding_extend(encoding, base, REX_B);
}

static size_t immediate_size(char form, const struct encoding *encoding)
{
    size_t operand = encoding->is_16_bit && !(encoding->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return encoding->rex & REX_W ? 8 : operand;
    case 'a':
        return encoding->has_short_address ? 4 : 8;
    case 't':
        return encoding->group < 2;
    case 'T':
        return encoding->group < 2 ? operand : 0;
    default:
        return 0;
    }
}

static struct instruction moving(enum operation operation, uint8_t reg, uint8_t base, int32_t value)
{
    return (struct instruction){
        .operation = operation, .reg = reg, .base = base, .index = CPU_NONE, .value = value};
}

static struct instruction plain(enum operation operation, int32_t value)
{
    return moving(operation, CPU_NONE, CPU_NONE, value);
}

/* With ModRM's memory operand as its place. */
static struct instruction placed(enum operation operation, uint8_t reg, const struct encoding *e)
{
    return (struct instruction){0, operation, reg, e->base, e->index, e->scale, 0, e->displacement};
}

static struct instruction classify_immediate(const struct encoding *e)
{
    enum { ADD = 0, AND = 4, SUB = 5 };
    if (e->direct != CPU_NONE && (e->group == ADD || e->group == SUB))
        return moving(OP_ADDRESS, e->direct, e->direct,
                      e->group == ADD ? e->immediate : (int32_t) - (int64_t)e->immediate);
    if (e->direct != CPU_NONE && e->group == AND)
        return moving(OP_MASK, e->direct, CPU_NONE, e->immediate);
    return plain(OP_OTHER, 0);
}

/* An instruction that computes 64 bits, which may be an address on the stack. */
static struct instruction classify_wide(const struct encoding *e)
{
    /* In most opcodes, bit 1 says which operand is written. */
    uint8_t to = e->opcode & 2 ? e->reg : e->direct, from = e->opcode & 2 ? e->direct : e->reg;
    bool is_direct = e->direct != CPU_NONE;
    switch (e->opcode) {
    case 0x81:
    case 0x83:
        return classify_immediate(e);
    case 0x89: /* mov */
    case 0x8b:
        if (is_direct)
            return moving(OP_ADDRESS, to, from, 0);
        return placed(e->opcode & 2 ? OP_LOAD : OP_STORE, e->reg, e);
    case 0x8d: /* lea */
        return placed(OP_ADDRESS, e->reg, e);
    case 0x01: /* add */
    case 0x03:
        if (is_direct)
            return (struct instruction){0, OP_ADDRESS, to, to, from, 0, 0, 0};
        break;
    case 0x29: /* sub */
    case 0x2b:
        if (is_direct)
            return moving(OP_SUBTRACT, to, from, 0);
        return e->opcode & 2 ? placed(OP_DEDUCT, to, e) : plain(OP_OTHER, 0);
    case 0x87: /* xchg */
        return is_direct ? moving(OP_EXCHANGE, to, from, 0) : plain(OP_OTHER, 0);
    case 0x91 ... 0x97:
        return moving(OP_EXCHANGE, encoding_extend(e, e->opcode, REX_B), 0, 0);
    case 0x39: /* cmp, which ends a loop that probes a large frame page by page */
        if (is_direct && (to == CPU_RSP || from == CPU_RSP))
            return plain(OP_LOSE_SP, 0);
        break;
    default:
        break;
    }
    return plain(OP_OTHER, 0);
}

static struct instruction classify_group_ff(const struct encoding *e)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    switch (e->group) {
    case CALL:
        return plain(OP_CALL, 0);
    case JUMP:
        if (e->index != CPU_NONE || e->is_untracked)
            return plain(OP_JUMP_TABLE, 0);
        return placed(OP_JUMP_POINTER, e->direct, e);
    case PUSH:
        return placed(OP_PUSH, e->direct, e);
    default:
        return plain(e->group < CALL ? OP_OTHER : OP_STOP, 0);
    }
}

static struct instruction classify(const struct encoding *e)
{
    switch (e->opcode) {
    case 0x00: /* two zero bytes are data, not "add %al, (%rax)" */
        if (e->reg == 0 && e->base == 0 && e->index == CPU_NONE && !e->displacement)
            return plain(OP_STOP, 0);
        return plain(OP_OTHER, 0);
    case 0x50 ... 0x57:
        return moving(OP_PUSH, encoding_extend(e, e->opcode, REX_B), CPU_NONE, 0);
    case 0x58 ... 0x5f:
        return moving(OP_POP, encoding_extend(e, e->opcode, REX_B), CPU_NONE, 0);
    case 0x68:
    case 0x6a:
    case 0x9c:
        return plain(OP_PUSH, 0);
    case 0x8f:
    case 0x9d:
        return plain(OP_POP, 0);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case MAP_0F | 0x80 ... MAP_0F | 0x8f:
        return plain(OP_BRANCH, e->immediate);
    case 0x90:
        return plain(e->is_repeated || e->rex & REX_B ? OP_OTHER : OP_NOP, 0);
    case MAP_0F | 0x1f:
        return plain(OP_NOP, 0);
    case 0xc2:
    case 0xc3:
        return plain(OP_RETURN, 0);
    case 0xc8: /* enter */
    case 0xcc: /* int3 */
    case 0xf4: /* hlt */
    case MAP_0F | 0x0b:
    case MAP_0F | 0xb9:
    case MAP_0F | 0xff:
        return plain(OP_STOP, 0);
    case 0xc9:
        return plain(OP_LEAVE, 0);
    case 0xe8:
        return moving(OP_CALL, CPU_NONE, CPU_RIP, e->immediate);
    case 0xe9:
    case 0xeb:
        return plain(OP_JUMP, e->immediate);
    case 0xff:
        return classify_group_ff(e);
    default:
        return e->rex & REX_W ? classify_wide(e) : plain(OP_OTHER, 0);
    }
}

bool usp_decode(const uint8_t *code, size_t size, struct instruction *instruction)
{
    struct reader reader = {.rest = {code, MIN(size, INSTRUCTION_MAX), 0}};
    struct encoding encoding = {
        .reg = CPU_NONE, .direct = CPU_NONE, .base = CPU_NONE, .index = CPU_NONE};
    char form = read_opcode(&reader, &encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
        read_operands(&reader, &encoding);

    size_t immediate = immediate_size(form, &encoding);
    if (immediate == 1)
        encoding.immediate = reader_int(&reader, 1);
    else if (immediate == 4)
        encoding.immediate = reader_int(&reader, 4);
    else
        reader_span(&reader, immediate);

    *instruction = form == '!' ? plain(OP_STOP, 0) : classify(&encoding);
    instruction->writes = usp_encoding_writes(&encoding);
    /* Real code writes no less than all of rsp, but a decoder that is out of step may think so. */
    if (instruction->operation == OP_OTHER && encoding.rex & REX_W &&
        instruction_moves_sp(instruction))
        instruction->operation = OP_LOSE_SP;
    instruction->length = reader.rest.address;
    return !reader.failed;
}
