/* Every DW_CFA opcode (DWARF 5, 6.4.2 and 7.24), and programs that are malformed. */
#include "bytes.h"
#include "spell.h"

enum { START = 0x1000, SIZE = 0x40000000 };

/* Code counts in twos, and data in words downwards. The CIE says "rsp+8 r12=s ra=c-8". */
static struct dwarf_fde fde_of(const uint8_t *code, size_t size)
{
    return (struct dwarf_fde){.start = START,
                              .end = START + SIZE,
                              .code_align = 2,
                              .data_align = -8,
                              .ra_column = 16,
                              .address_encoding = 0x03,
                              .program = guarded(code, size),
                              .cie_program = {CODE("\x0c\x07\x08\x90\x01\x08\x0c"), BASE - 100}};
}

static struct dwarf_row row_at(const uint8_t *code, size_t size, uint64_t offset)
{
    struct dwarf_fde fde = fde_of(code, size);
    struct dwarf_row row;
    require(usp_dwarf_row(&fde, START + offset, &row), "no row at %lu of a program from %#x",
            offset, size ? code[0] : 0);
    return row;
}

static bool is_refused(const uint8_t *code, size_t size)
{
    struct dwarf_fde fde = fde_of(code, size);
    struct dwarf_row row;
    return !usp_dwarf_row(&fde, START + SIZE - 1, &row);
}

/* The CFA, then each column that has a rule. */
static void expect(struct dwarf_row row, const char *wanted)
{
    char text[COLUMNS_FEW * SPELLING_MAX], part[SPELLING_MAX];
    int length = sprintf(text, "%s", spell_cfa(&row.cfa, part));
    for (int column = 0; column < COLUMNS_FEW; column++)
        if (row.rules[column].kind != RULE_UNSET)
            length += sprintf(text + length, " %s=%s", column_names[column],
                              spell_rule(&row.rules[column], part));
    assert_string_equal(text, wanted);
}

/* One instruction each. */
static const struct instruction {
    const uint8_t *code;
    size_t size;
    const char *row;
} instructions[] = {
    {CODE("\x00"), "rsp+8 r12=s ra=c-8"},                         /* nop */
    {CODE("\x83\x82\x01"), "rsp+8 rbx=c-1040 r12=s ra=c-8"},      /* offset */
    {CODE("\x05\x06\x42"), "rsp+8 rbp=c-528 r12=s ra=c-8"},       /* offset_extended */
    {CODE("\x11\x06\x7e"), "rsp+8 rbp=c+16 r12=s ra=c-8"},        /* offset_extended_sf */
    {CODE("\x2f\x06\x42"), "rsp+8 rbp=c+528 r12=s ra=c-8"},       /* GNU_negative_offset_extended */
    {CODE("\x14\x07\x42"), "rsp+8 rsp=v-528 r12=s ra=c-8"},       /* val_offset */
    {CODE("\x15\x07\x7e"), "rsp+8 rsp=v+16 r12=s ra=c-8"},        /* val_offset_sf */
    {CODE("\x07\x10"), "rsp+8 r12=s ra=u"},                       /* undefined */
    {CODE("\x08\x00"), "rsp+8 rax=s r12=s ra=c-8"},               /* same_value */
    {CODE("\x09\x10\x05"), "rsp+8 r12=s ra=r5"},                  /* register */
    {CODE("\x10\x03\x02\x77\x00"), "rsp+8 rbx=exp r12=s ra=c-8"}, /* expression */
    {CODE("\x16\x03\x02\x77\x00"), "rsp+8 rbx=vexp r12=s ra=c-8"}, /* val_expression */
    {CODE("\x0c\x06\xc0\x80\x01"), "rbp+16448 r12=s ra=c-8"},      /* def_cfa */
    {CODE("\x12\x0a\x7d"), "r10+24 r12=s ra=c-8"},                 /* def_cfa_sf */
    {CODE("\x0d\x06"), "rbp+8 r12=s ra=c-8"},                      /* def_cfa_register */
    {CODE("\x0e\x48"), "rsp+72 r12=s ra=c-8"},                     /* def_cfa_offset */
    {CODE("\x0e\x80\x80\x80\x80\x20"), "rsp+8589934592 r12=s ra=c-8"},
    {CODE("\x13\x02"), "rsp-16 r12=s ra=c-8"},          /* def_cfa_offset_sf */
    {CODE("\x0f\x03\x76\x78\x06"), "exp r12=s ra=c-8"}, /* def_cfa_expression */
    {CODE("\x2e\x90\x01"), "rsp+8 r12=s ra=c-8"},       /* GNU_args_size */
    /* aarch64's negate_ra_state, the same with_pc, and set_ra_state. */
    {CODE("\x2d"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x2c"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x2b\x0b\x8b\x7e"), "rsp+8 r12=s ra=c-8"},
    /* Columns that are not tracked. 259 and 65539 would be rbx, if they were cut short. */
    {CODE("\x91\x02"), "rsp+8 r12=s ra=c-8"},
    {CODE("\xff"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x05\x83\x02\x02"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x06\x31"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x07\x83\x80\x04"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x09\x31\x03"), "rsp+8 r12=s ra=c-8"},
    {CODE("\x10\x20\x02\x0e\x0e"), "rsp+8 r12=s ra=c-8"},
};

/* Each moves the location on by `distance`. */
static const struct advance {
    const uint8_t *code;
    size_t size;
    uint64_t distance;
} advances[] = {
    {CODE("\x7f"), 126},
    {CODE("\x02\xff"), 510},
    {CODE("\x03\x01\x80"), 0x10002},
    {CODE("\x04\x01\x02\x03\x04"), 0x08060402},
    {CODE("\x01\x55\x10\x00\x00"), 0x55}, /* set_loc */
};

TEST(every_rule)
{
    expect(row_at(CODE(""), 0), "rsp+8 r12=s ra=c-8");
    for (size_t i = 0; i < COUNT_OF(instructions); i++)
        expect(row_at(instructions[i].code, instructions[i].size, 0), instructions[i].row);
}

TEST(every_advance)
{
    for (size_t i = 0; i < COUNT_OF(advances); i++) {
        struct bytes code = {0};
        put(&code, advances[i].code, advances[i].size);
        put(&code, CODE("\x0e\x10"));
        uint64_t distance = advances[i].distance;
        struct dwarf_row before = row_at(code.data, code.size, distance - 1);
        struct dwarf_row after = row_at(code.data, code.size, distance);
        expect(before, "rsp+8 r12=s ra=c-8");
        expect(after, "rsp+16 r12=s ra=c-8");
        assert_true(before.start == START && before.end == START + distance);
        assert_true(after.start == START + distance && after.end == START + SIZE);
    }
    assert_int_equal(row_at(CODE("\x04\xff\xff\xff\xff"), 5).end, START + SIZE);
}

TEST(set_loc_takes_the_fdes_encoding)
{
    struct bytes code = {0};
    put_uint(&code, 0x01, 1);
    put_pointer(&code, START + 9, 0x1b);
    struct dwarf_fde fde = fde_of(code.data, code.size);
    struct dwarf_row row;
    fde.address_encoding = 0x1b;
    require(usp_dwarf_row(&fde, START, &row), "no row");
    assert_int_equal(row.end, START + 9);
}

TEST(restore_goes_back_to_the_cie)
{
    expect(row_at(CODE("\x90\x05\x8c\x03\x83\x04\xd0\xcc\xc3"), 0), "rsp+8 r12=s ra=c-8");
    expect(row_at(CODE("\x90\x05\x8c\x03\x83\x04\x06\x10\x06\x03"), 0), "rsp+8 r12=c-24 ra=c-8");
}

/* The standard leaves the CFA out of the state, but every compiler relies on its being there. */
TEST(remembered_states_nest_and_hold_the_cfa)
{
    static const char program[] = "\x0e\x10\x86\x02\x0a\x41"     /* 0 */
                                  "\x0c\x06\x20\x83\x03\x0a\x41" /* 2 */
                                  "\x0f\x01\x30\xc6\x07\x10\x41" /* 4 */
                                  "\x0b\x41"                     /* 6 */
                                  "\x0a\x07\x03\x0b\x0b";        /* 8 */
    static const char *const rows[] = {
        "rsp+16 rbp=c-16 r12=s ra=c-8", "rbp+32 rbx=c-24 rbp=c-16 r12=s ra=c-8",
        "exp rbx=c-24 r12=s ra=u", "rbp+32 rbx=c-24 rbp=c-16 r12=s ra=c-8",
        "rsp+16 rbp=c-16 r12=s ra=c-8"};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct dwarf_row row = row_at(CODE(program), 2 * i + 1);
        expect(row, rows[i]);
        assert_int_equal(row.start, START + 2 * i);
    }
}

TEST(a_function_may_have_any_number_of_epilogues)
{
    enum { EPILOGUES = 500 };
    struct bytes code = {0};
    put(&code, CODE("\x0e\x10"));
    for (int i = 0; i < EPILOGUES; i++)
        put(&code, CODE("\x41\x0a\x0e\x08\x41\x0b"));
    for (int i = 0; i <= 2 * EPILOGUES; i++)
        assert_int_equal(row_at(code.data, code.size, 2 * (uint64_t)i).cfa.offset, i % 2 ? 8 : 16);
}

/* Any depth may be refused, but none may be answered wrongly. */
TEST(deeply_remembered_states_are_right_or_refused)
{
    for (int depth = 1; depth < 1000; depth++) {
        struct bytes code = {0};
        for (int i = 0; i < depth; i++)
            put(&code, (const uint8_t[]){0x0e, i % 100, 0x0a}, 3);
        for (int i = 0; i <= depth / 2; i++)
            put(&code, CODE("\x0b"));
        if (depth <= 4 || !is_refused(code.data, code.size))
            assert_int_equal(row_at(code.data, code.size, 0).cfa.offset,
                             (depth - 1 - depth / 2) % 100);
    }
}

/* gcc does this in the epilogue of a realigned frame, and so does OpenSSL's assembly. */
TEST(the_cfa_may_return_from_an_expression_to_a_register)
{
    expect(row_at(CODE("\x0f\x01\x30\x0c\x0a\x00"), 0), "r10+0 r12=s ra=c-8");
    expect(row_at(CODE("\x0e\x18\x0f\x01\x30\x0d\x06"), 0), "rbp+24 r12=s ra=c-8");
}

TEST(a_row_carries_its_details)
{
    struct dwarf_row row =
        row_at(CODE("\x2e\x90\x01\x0f\x02\x31\x32\x10\x03\x01\x33\x41\x2e\x00"), 0);
    assert_int_equal(row.args_size, 144);
    assert_int_equal(row.cfa.code_size, 2);
    assert_memory_equal(row.cfa.code, "\x31\x32", 2);
    assert_int_equal(row.rules[3].code_size, 1);
    assert_memory_equal(row.rules[3].code, "\x33", 1);
    assert_true(row.ra_column == 16 && !row.is_signal_frame);

    struct dwarf_fde fde = fde_of(CODE(""));
    fde.is_signal_frame = true;
    fde.ra_column = 11;
    fde.cie_program.size = 0;
    require(usp_dwarf_row(&fde, START, &row), "no row");
    assert_true(row.ra_column == 11 && row.is_signal_frame && row.cfa.kind == RULE_UNSET);
}

TEST(truncated_instructions_are_refused)
{
    for (size_t i = 0; i < COUNT_OF(instructions); i++)
        for (size_t size = 1; size < instructions[i].size; size++)
            require(is_refused(instructions[i].code, size), "opcode %#x", instructions[i].code[0]);
    for (size_t i = 0; i < COUNT_OF(advances); i++)
        for (size_t size = 1; size < advances[i].size; size++)
            require(is_refused(advances[i].code, size), "opcode %#x", advances[i].code[0]);
}

TEST(malformed_programs_are_refused)
{
    /* 0x1d and 0x2b to 0x2d belong to other processors, and may be ignored. */
    for (uint8_t opcode = 0x17; opcode < 0x40; opcode++)
        if (opcode != 0x1d && (opcode < 0x2b || opcode > 0x2f))
            require(is_refused((const uint8_t[10]){opcode}, 10), "opcode %#x", opcode);
    assert_true(is_refused(CODE("\x0b")));
    assert_true(is_refused(CODE("\x0a\x0b\x0b")));
    assert_true(is_refused(CODE("\x0f\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x30")));
    assert_true(is_refused(CODE("\x10\x03\x81\x80\x80\x80\x10\x30")));
    assert_true(is_refused(CODE("\x44\x01\x02\x10\x00\x00"))); /* set_loc backwards */

    struct dwarf_fde fde = fde_of(CODE(""));
    struct dwarf_row row;
    fde.ra_column = 256 + 16;
    assert_false(usp_dwarf_row(&fde, START, &row));
    fde = fde_of(CODE(""));
    fde.cie_program.size = 2;
    assert_false(usp_dwarf_row(&fde, START, &row));
}

/* 65543 would be rsp, if it were cut short. */
TEST(a_huge_register_number_is_not_taken_for_a_small_one)
{
    assert_true(is_refused(CODE("\x0d\x87\x80\x04")) ||
                row_at(CODE("\x0d\x87\x80\x04"), 0).cfa.reg >= COLUMNS_FEW);
    assert_true(is_refused(CODE("\x09\x03\x87\x80\x04")) ||
                row_at(CODE("\x09\x03\x87\x80\x04"), 0).rules[3].reg >= COLUMNS_FEW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rule),
        cmocka_unit_test(every_advance),
        cmocka_unit_test(set_loc_takes_the_fdes_encoding),
        cmocka_unit_test(restore_goes_back_to_the_cie),
        cmocka_unit_test(remembered_states_nest_and_hold_the_cfa),
        cmocka_unit_test(a_function_may_have_any_number_of_epilogues),
        cmocka_unit_test(deeply_remembered_states_are_right_or_refused),
        cmocka_unit_test(the_cfa_may_return_from_an_expression_to_a_register),
        cmocka_unit_test(a_row_carries_its_details),
        cmocka_unit_test(truncated_instructions_are_refused),
        cmocka_unit_test(malformed_programs_are_refused),
        cmocka_unit_test(a_huge_register_number_is_not_taken_for_a_small_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
