/* Every operator that CFI may use (DWARF 5, 2.5 and 7.7.1), and expressions that are malformed. */
#include "dwarf/expr.h"
#include "bytes.h"

enum { BIAS = 0x700000, MEMORY = 16, CFA = 0x9000, REGISTERS = 40 };

/* Register n holds 1000 * (n + 1). */
static enum unspool_end read_register(void *arg, uint64_t number, uint64_t *value)
{
    (void)arg;
    *value = 1000 * (number + 1);
    return number < REGISTERS ? END_NONE : UNSPOOL_END_NO_REGISTER;
}

/* The only memory is `arg`, one word at MEMORY. */
static enum unspool_end load(void *arg, uint64_t address, unsigned size, uint64_t *value)
{
    require(size >= 1 && size <= 8, "a load of %u bytes", size);
    *value = 0;
    memcpy(value, arg, size);
    return address == MEMORY ? END_NONE : UNSPOOL_END_UNREADABLE;
}

static enum unspool_end run(const uint8_t *code, size_t size, const uint64_t *cfa, uint64_t *result)
{
    uint64_t word = 0x8887868584838281;
    struct dwarf_machine machine = {read_register, load, &word, BIAS};
    return usp_dwarf_expr(&machine, guarded(code, size), cfa, result);
}

static void expect(const uint8_t *code, size_t size, uint64_t wanted)
{
    uint64_t result = 0;
    enum unspool_end end = run(code, size, NULL, &result);
    require(end == END_NONE && result == wanted, "%#x ... %#x gave %#lx for %#lx, reason %d",
            code[0], code[size - 1], result, wanted, end);
}

static enum unspool_end failure_of(const uint8_t *code, size_t size)
{
    uint64_t result;
    return run(code, size, NULL, &result);
}

struct sample {
    const uint8_t *code;
    size_t size;
    uint64_t result;
};

/* One operator each. */
static const struct sample constants[] = {
    {CODE("\x03\x01\x02\x00\x00\x00\x00\x00\x01"), BIAS + 0x0100000000000201}, /* addr */
    {CODE("\x08\xfe"), 0xfe},
    {CODE("\x09\xfe"), -2},
    {CODE("\x0a\xfe\xff"), 0xfffe},
    {CODE("\x0b\xfe\xff"), -2},
    {CODE("\x0c\xfe\xff\xff\xff"), 0xfffffffe},
    {CODE("\x0d\xfe\xff\xff\xff"), -2},
    {CODE("\x0e\x01\x02\x03\x04\x05\x06\x07\x88"), 0x8807060504030201},
    {CODE("\x0f\xfe\xff\xff\xff\xff\xff\xff\xff"), -2},
    {CODE("\x10\xc0\xbb\x78"), 1973696}, /* constu */
    {CODE("\x11\xc0\xbb\x78"), -123456}, /* consts */
    {CODE("\x90\x21"), 34000},           /* regx */
    {CODE("\x92\x21\x7e"), 33998},       /* bregx */
    {CODE("\x77\xa0\x01"), 8160},        /* breg7 */
};

static const struct sample programs[] = {
    {CODE("\x35\x12\x22"), 10}, /* dup */
    {CODE("\x35\x36\x13"), 5},  /* drop */
    {CODE("\x35\x37\x14"), 5},  /* over */
    {CODE("\x35\x37\x14\x13"), 7},
    {CODE("\x35\x36\x37\x15\x00"), 7}, /* pick */
    {CODE("\x35\x36\x37\x15\x02"), 5},
    {CODE("\x35\x37\x16\x1c"), 2}, /* swap */
    {CODE("\x31\x32\x33\x17"), 2}, /* rot */
    {CODE("\x31\x32\x33\x17\x13"), 1},
    {CODE("\x31\x32\x33\x17\x13\x13"), 3},
    {CODE("\x40\x06"), 0x8887868584838281}, /* deref */
    {CODE("\x40\x94\x01"), 0x81},           /* deref_size */
    {CODE("\x40\x94\x02"), 0x8281},
    {CODE("\x40\x94\x04"), 0x84838281},
    {CODE("\x40\x94\x08"), 0x8887868584838281},
    {CODE("\x09\xfb\x19"), 5}, /* abs */
    {CODE("\x35\x19"), 5},
    {CODE("\x31\x08\x3f\x24\x19"), INT64_MIN},
    {CODE("\x35\x1f"), -5}, /* neg */
    {CODE("\x31\x08\x3f\x24\x1f"), INT64_MIN},
    {CODE("\x35\x20"), ~5},         /* not */
    {CODE("\x35\x23\xc0\x00"), 69}, /* plus_uconst */
    {CODE("\x35\x23\x40"), 69},
    {CODE("\x96\x35\x96"), 5},             /* nop */
    {CODE("\x35\x2f\x01\x00\x36"), 5},     /* skip, to the very end */
    {CODE("\x35\x31\x28\x01\x00\x36"), 5}, /* bra, taken */
    {CODE("\x35\x30\x28\x01\x00\x36"), 6},
    /* 3 to the fifth power, by a loop. */
    {CODE("\x31\x35\x16\x33\x1e\x16\x31\x1c\x12\x28\xf6\xff\x13"), 243},
    /* The PLT's: rsp + 8 + (((rip & 15) >= 11) << 3). */
    {CODE("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"), 8008},
    {CODE("\x77\x08\x80\x03\x3f\x1a\x3b\x2a\x33\x24\x22"), 8016},
};

static const struct binary {
    uint8_t opcode;
    int64_t left, right, result;
} binaries[] = {
    {0x1a, 12, 10, 8},
    {0x21, 12, 10, 14},
    {0x27, 12, 10, 6}, /* and, or, xor */
    {0x22, 12, -10, 2},
    {0x22, INT64_MAX, 1, INT64_MIN}, /* plus */
    {0x1c, 10, 12, -2},
    {0x1c, INT64_MIN, 1, INT64_MAX}, /* minus */
    {0x1e, -3, 5, -15},
    {0x1e, INT64_MIN, -1, INT64_MIN}, /* mul */
    {0x1b, -7, 2, -3},
    {0x1b, 7, -1, -7},
    {0x1b, INT64_MIN, -1, INT64_MIN}, /* div is signed */
    {0x1d, 17, 5, 2},
    {0x1d, -1, 10, 5},
    {0x1d, INT64_MIN, -1, INT64_MIN}, /* mod is not */
    {0x24, 3, 62, INT64_MIN / 2},
    {0x24, 3, 64, 0},
    {0x24, 3, -1, 0}, /* shl */
    {0x25, -1, 60, 15},
    {0x25, -1, 64, 0},
    {0x25, -1, 1LL << 32, 0}, /* shr */
    {0x26, -16, 2, -4},
    {0x26, -16, 64, -1},
    {0x26, 16, 64, 0}, /* shra */
    {0x29, -1, 1, 0},
    {0x29, 1, 1, 1},
    {0x29, 1, -1, 0}, /* eq */
    {0x2a, -1, 1, 0},
    {0x2a, 1, 1, 1},
    {0x2a, 1, -1, 1}, /* ge */
    {0x2b, -1, 1, 0},
    {0x2b, 1, 1, 0},
    {0x2b, 1, -1, 1}, /* gt */
    {0x2c, -1, 1, 1},
    {0x2c, 1, 1, 1},
    {0x2c, 1, -1, 0}, /* le */
    {0x2d, -1, 1, 1},
    {0x2d, 1, 1, 0},
    {0x2d, 1, -1, 0}, /* lt */
    {0x2e, -1, 1, 1},
    {0x2e, 1, 1, 0},
    {0x2e, 1, -1, 1}, /* ne */
};

TEST(constants_and_registers)
{
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        expect(constants[i].code, constants[i].size, constants[i].result);
    for (uint8_t n = 0; n < 32; n++) {
        expect((const uint8_t[]){0x30 + n}, 1, n);
        expect((const uint8_t[]){0x50 + n}, 1, 1000 * (n + 1ULL));
        expect((const uint8_t[]){0x70 + n, 0x7d}, 2, 1000 * (n + 1ULL) - 3);
    }
}

TEST(stack_memory_and_control_operators)
{
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        expect(programs[i].code, programs[i].size, programs[i].result);
}

TEST(binary_operators)
{
    for (const struct binary *binary = binaries; binary < binaries + COUNT_OF(binaries); binary++) {
        struct bytes code = {0};
        put_uint(&code, 0x11, 1);
        put_leb(&code, binary->left, true);
        put_uint(&code, 0x11, 1);
        put_leb(&code, binary->right, true);
        put_uint(&code, binary->opcode, 1);
        expect(code.data, code.size, binary->result);
        /* Both operands are gone. */
        put_uint(&code, 0x13, 1);
        assert_int_equal(failure_of(code.data, code.size), UNSPOOL_END_BAD_INFO);
        assert_int_equal(failure_of((const uint8_t[]){0x31, binary->opcode}, 2),
                         UNSPOOL_END_BAD_INFO);
    }
}

TEST(a_register_rule_starts_with_the_cfa)
{
    uint64_t cfa = CFA, result = 0;
    assert_int_equal(run(CODE(""), &cfa, &result), END_NONE);
    assert_int_equal(result, CFA);
    assert_int_equal(run(CODE("\x38\x1c"), &cfa, &result), END_NONE);
    assert_int_equal(result, CFA - 8);
}

TEST(a_callbacks_reason_comes_through)
{
    assert_int_equal(failure_of(CODE("\x30\x06")), UNSPOOL_END_UNREADABLE);
    assert_int_equal(failure_of(CODE("\x30\x94\x02")), UNSPOOL_END_UNREADABLE);
    assert_int_equal(failure_of(CODE("\x92\x28\x00")), UNSPOOL_END_NO_REGISTER);
    assert_int_equal(failure_of(CODE("\x90\x87\x80\x80\x80\x10")), UNSPOOL_END_NO_REGISTER);
}

TEST(the_stack_has_its_stated_depth)
{
    uint8_t pushes[DWARF_EXPR_DEPTH + 1];
    memset(pushes, 0x37, sizeof pushes);
    expect(pushes, DWARF_EXPR_DEPTH, 7);
    static const uint8_t pushers[] = {0x37, 0x12, 0x14, 0x57};
    for (size_t i = 0; i < COUNT_OF(pushers); i++) {
        pushes[DWARF_EXPR_DEPTH] = pushers[i];
        assert_int_equal(failure_of(pushes, sizeof pushes), UNSPOOL_END_BAD_INFO);
    }
}

TEST(truncated_operators_are_bad_information)
{
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        for (size_t size = 0; size < constants[i].size; size++)
            assert_int_equal(failure_of(constants[i].code, size), UNSPOOL_END_BAD_INFO);
    static const uint8_t with_operand[] = {0x15, 0x23, 0x28, 0x2f, 0x94};
    for (size_t i = 0; i < COUNT_OF(with_operand); i++)
        assert_int_equal(failure_of((const uint8_t[]){0x40, 0x40, with_operand[i]}, 3),
                         UNSPOOL_END_BAD_INFO);
}

TEST(malformed_expressions_are_bad_information)
{
    static const struct sample malformed[] = {
        /* Too few operands. */
        {CODE("\x06"), 0},
        {CODE("\x12"), 0},
        {CODE("\x13\x31"), 0},
        {CODE("\x31\x14"), 0},
        {CODE("\x31\x15\x01"), 0},
        {CODE("\x31\x15\xff"), 0},
        {CODE("\x31\x16"), 0},
        {CODE("\x31\x31\x17"), 0},
        {CODE("\x19"), 0},
        {CODE("\x1f"), 0},
        {CODE("\x20"), 0},
        {CODE("\x23\x01"), 0},
        {CODE("\x28\x00\x00\x31"), 0},
        {CODE("\x94\x01"), 0},
        /* Division by zero, and loads of 0 and 9 bytes. */
        {CODE("\x31\x30\x1b"), 0},
        {CODE("\x31\x30\x1d"), 0},
        {CODE("\x40\x94\x00"), 0},
        {CODE("\x40\x94\x09"), 0},
        /* Jumps out of either end, and for ever. */
        {CODE("\x31\x2f\x01\x00"), 0},
        {CODE("\x31\x2f\xfb\xff"), 0},
        {CODE("\x31\x31\x28\xff\x7f"), 0},
        {CODE("\x31\x2f\xfd\xff"), 0},
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        require(failure_of(malformed[i].code, malformed[i].size) == UNSPOOL_END_BAD_INFO,
                "sample %zu", i);

    /* Undefined, or in need of debugging information (6.4.2). */
    static const uint8_t foreign[] = {0x00, 0x01, 0x07, 0x91, 0x93, 0x97, 0x98,
                                      0x99, 0x9a, 0x9b, 0xa1, 0xe0, 0xff};
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        const uint8_t code[] = {0x40, 0x40, foreign[i], 0x31, 0x31, 0x31, 0x31, 0x31};
        require(failure_of(code, sizeof code) == UNSPOOL_END_BAD_INFO, "opcode %#x", foreign[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_and_registers),
        cmocka_unit_test(stack_memory_and_control_operators),
        cmocka_unit_test(binary_operators),
        cmocka_unit_test(a_register_rule_starts_with_the_cfa),
        cmocka_unit_test(a_callbacks_reason_comes_through),
        cmocka_unit_test(the_stack_has_its_stated_depth),
        cmocka_unit_test(truncated_operators_are_bad_information),
        cmocka_unit_test(malformed_expressions_are_bad_information),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
