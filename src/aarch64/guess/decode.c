#include "aarch64/guess/decode.h"

enum { SP = 31 };

static struct instruction make(enum operation operation, unsigned reg, unsigned base, int32_t value)
{
    return (struct instruction){operation, reg, NO_REGISTER, base, value, 0};
}

static struct instruction overwrite(unsigned reg)
{
    return make(OP_OTHER, reg, NO_REGISTER, 0);
}

/* For an operand in which 31 is the zero register. */
static unsigned general(unsigned number)
{
    return number == SP ? NO_REGISTER : number;
}

static struct instruction decode_control(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return make(word >> 31 ? OP_CALL : OP_JUMP, NO_REGISTER, NO_REGISTER,
                    4 * signed_field(word, 0, 26));
    if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) /* cbz, cbnz, b.cond */
        return make(OP_BRANCH, NO_REGISTER, NO_REGISTER, 4 * signed_field(word, 5, 19));
    if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        return make(OP_BRANCH, NO_REGISTER, NO_REGISTER, 4 * signed_field(word, 5, 14));
    if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr, ret, and those that authenticate */
        static const uint8_t operations[] = {OP_JUMP_POINTER, OP_CALL, OP_RETURN, OP_STOP};
        unsigned target = field(word, 5, 5);
        return make(operations[field(word, 21, 2)], target == SP ? 30 : target, NO_REGISTER, 0);
    }
    if (word >> 24 == 0xd4 && field(word, 21, 3)) /* brk, hlt */
        return make(OP_STOP, NO_REGISTER, NO_REGISTER, 0);
    return overwrite(word >> 21 == 0x6a9 ? general(field(word, 0, 5)) : NO_REGISTER); /* mrs */
}

static struct instruction decode_immediate(uint32_t word)
{
    unsigned reg = field(word, 0, 5), group = field(word, 23, 3);
    bool is_wide = word >> 31, sets_flags = field(word, 29, 1);
    if (group == 2 && is_wide && !sets_flags) { /* add, sub */
        int32_t value = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
        return make(OP_ADD, reg, field(word, 5, 5), field(word, 30, 1) ? -value : value);
    }
    unsigned part = field(word, 21, 2), kind = field(word, 29, 2), value = field(word, 5, 16);
    if (group == 5 && kind == 2 && (!part || (part == 1 && value <= INT16_MAX))) /* movz */
        return make(OP_ADD, general(reg), NO_REGISTER, (int32_t)(value << 16 * part));
    if (group == 5 && kind == 3 && part == 1 && value <= INT16_MAX) /* movk */
        return make(OP_INSERT, general(reg), NO_REGISTER, (int32_t)value);
    bool may_be_sp = group == 4 ? kind != 3 : (group == 2 || group == 3) && !sets_flags;
    return overwrite(may_be_sp ? reg : general(reg));
}

static struct instruction decode_register(uint32_t word)
{
    unsigned reg = field(word, 0, 5), second = general(field(word, 16, 5));
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        return make(OP_ADD, general(reg), second, 0);
    if ((word & 0xbfe06000) == 0x8b206000) { /* add, sub, of a whole extended register */
        int32_t factor = 1 << field(word, 10, 3);
        return (struct instruction){OP_ADD_REGISTER,
                                    reg,
                                    second,
                                    field(word, 5, 5),
                                    field(word, 30, 1) ? -factor : factor,
                                    0};
    }
    if ((word & 0x1fe00000) == 0x1a400000) /* ccmp, ccmn */
        return overwrite(NO_REGISTER);
    return overwrite((word & 0x3fe00000) == 0x0b200000 ? reg : general(reg));
}

/* Only whole general registers are named. Of any other transfer, the base's move is all that
 * matters. `mode` is 1 for a move afterwards, and 3 for one before. */
static struct instruction transfer(uint32_t word, bool is_whole, unsigned second, int32_t offset,
                                   unsigned mode)
{
    bool is_load = field(word, 22, 1), is_vector = field(word, 26, 1);
    unsigned reg = general(field(word, 0, 5)), base = field(word, 5, 5);
    if (is_whole && !is_vector)
        return (struct instruction){
            is_load ? OP_LOAD : OP_STORE, reg, second, base, mode == 1 ? 0 : offset,
            mode & 1 ? offset : 0};
    if (mode & 1)
        return make(OP_ADD, base, base, offset);
    return overwrite(is_load && !is_vector ? reg : NO_REGISTER);
}

static struct instruction decode_memory(uint32_t word)
{
    unsigned size = word >> 30;
    if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp; stgp has the size 1 */
        bool has_tags = size == 1 && !field(word, 22, 1);
        int32_t scale = field(word, 26, 1) ? 4 << size : has_tags ? 16 : 4 << size / 2;
        return transfer(word, size == 2, general(field(word, 10, 5)),
                        scale * signed_field(word, 15, 7), field(word, 23, 2));
    }
    bool is_whole = size == 3 && !field(word, 23, 1);
    if ((word & 0x3b000000) == 0x39000000)
        return transfer(word, is_whole, NO_REGISTER, (int32_t)(8 * field(word, 10, 12)), 0);
    if ((word & 0x3b200000) == 0x38000000)
        return transfer(word, is_whole, NO_REGISTER, signed_field(word, 12, 9), field(word, 10, 2));
    if ((word & 0xff200400) == 0xd9200400) /* stg and its kin, with a move */
        return transfer(word, false, NO_REGISTER, 16 * signed_field(word, 12, 9), 1);
    return transfer(word, false, NO_REGISTER, 0, 0);
}

struct instruction usp_aarch64_decode(uint32_t word)
{
    unsigned class = field(word, 25, 4);
    if (!(word >> 16)) /* udf */
        return make(OP_STOP, NO_REGISTER, NO_REGISTER, 0);
    if (class >> 1 == 4)
        return decode_immediate(word);
    if (class >> 1 == 5)
        return decode_control(word);
    if ((class & 5) == 4)
        return decode_memory(word);
    if ((class & 7) == 5)
        return decode_register(word);
    return overwrite((word & 0xffa0f000) == 0x04205000 ? field(word, 0, 5)
                                                       : NO_REGISTER); /* addvl */
}
