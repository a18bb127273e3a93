/* CIEs and FDEs in every layout, whole and damaged. */
#include "bytes.h"

enum { FUNCTION = 0x5000, FUNCTION_SIZE = 0x1234 };

static const struct layout usual = {"zPLR", 1, 0x1b, 0x9b, 0x1b, false, false};

static struct dwarf_section section_of(const struct bytes *bytes, const struct layout *layout)
{
    return (struct dwarf_section){.bytes = guarded(bytes->data, bytes->size),
                                  .is_debug_frame = layout->is_debug_frame};
}

/* One CIE and one FDE, whose offset is returned. */
static size_t build(struct bytes *bytes, const struct layout *layout)
{
    return put_fde(bytes, layout, put_cie(bytes, layout), FUNCTION, FUNCTION_SIZE);
}

static bool parses(const struct bytes *bytes, const struct layout *layout, size_t offset)
{
    struct dwarf_section section = section_of(bytes, layout);
    struct dwarf_fde fde;
    return usp_dwarf_fde_at(&section, BASE + offset, &fde);
}

static bool equals(struct span span, const uint8_t *data, size_t size)
{
    return span.size == size && !memcmp(span.data, data, size);
}

static void check_fde(const struct dwarf_fde *fde, const struct layout *layout)
{
    bool has_personality = strchr(layout->augmentation, 'P');
    bool has_lsda = strchr(layout->augmentation, 'L') && layout->lsda_encoding != 0xff;
    assert_int_equal(fde->start, FUNCTION);
    assert_int_equal(fde->end, FUNCTION + FUNCTION_SIZE);
    assert_int_equal(fde->code_align, CODE_ALIGN);
    assert_int_equal(fde->data_align, DATA_ALIGN);
    assert_int_equal(fde->ra_column, RA_COLUMN);
    assert_int_equal(fde->personality, has_personality ? PERSONALITY : 0);
    assert_int_equal(fde->lsda, has_lsda ? LSDA : 0);
    assert_int_equal(fde->personality_is_indirect,
                     has_personality && layout->personality_encoding & 0x80);
    assert_int_equal(fde->lsda_is_indirect, has_lsda && layout->lsda_encoding & 0x80);
    assert_int_equal(fde->is_signal_frame, strchr(layout->augmentation, 'S') != NULL);
    assert_true(equals(fde->cie_program, CODE(CIE_PROGRAM)));
    assert_true(equals(fde->program, CODE(FDE_PROGRAM)));
}

/* The CIE that counts is not the section's first, so that its pointer matters. */
static void check_layout(const struct layout *layout)
{
    struct bytes bytes = {0};
    put_cie(&bytes, &(struct layout){"zRS", 1, 0x02, 0, 0, false, layout->is_debug_frame});
    size_t cie = bytes.size, offset = build(&bytes, layout);
    struct dwarf_section section = section_of(&bytes, layout);
    struct dwarf_fde fde;
    require(usp_dwarf_fde_at(&section, BASE + offset, &fde),
            "\"%s\", version %d, encoding %#x, 64-bit %d, .debug_frame %d", layout->augmentation,
            layout->version, layout->address_encoding, layout->is_64_bit, layout->is_debug_frame);
    check_fde(&fde, layout);
    assert_true(equals(fde.cie_record, bytes.data + cie, offset - cie));
    assert_true(equals(fde.fde_record, bytes.data + offset, bytes.size - offset));
}

TEST(every_version_length_and_augmentation)
{
    static const char *const augmentations[] = {
        "", "z", "zR", "zP", "zL", "zS", "zRS", "zSR", "zPR", "zPLR", "zRLP", "zPLRS", "zLSPR"};
    static const uint8_t versions[] = {1, 3, 4};
    for (size_t a = 0; a < COUNT_OF(augmentations); a++) {
        for (size_t v = 0; v < COUNT_OF(versions); v++) {
            for (int variant = 0; variant < 4; variant++) {
                uint8_t encoding = strchr(augmentations[a], 'R') ? 0x1b : 0;
                check_layout(&(struct layout){augmentations[a], versions[v], encoding, 0x9b, 0x03,
                                              variant & 1, variant & 2});
            }
        }
    }
}

TEST(every_encoding_in_every_field)
{
    static const uint8_t encodings[] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x09, 0x0a,
                                        0x0b, 0x0c, 0x10, 0x14, 0x19, 0x1b, 0x1c};
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        uint8_t encoding = encodings[i];
        check_layout(&(struct layout){"zPLR", 1, encoding, 0x03, 0x03, false, false});
        check_layout(&(struct layout){"zPLR", 1, 0x03, encoding, encoding | 0x80, false, false});
        check_layout(&(struct layout){"zPLR", 1, 0x03, encoding | 0x80, encoding, false, false});
    }
    check_layout(&(struct layout){"zPLR", 1, 0x1b, 0x03, 0xff, false, false});
}

TEST(pointers_count_from_the_sections_bases)
{
    const struct layout layout = {"zPLR", 1, 0x23, 0x33, 0x43, false, false};
    struct bytes bytes = {0};
    size_t offset = build(&bytes, &layout);
    struct dwarf_section section = section_of(&bytes, &layout);
    section.bases = (struct dwarf_bases){.text = 0x100000, .data = 0x200000};
    struct dwarf_fde fde;
    require(usp_dwarf_fde_at(&section, BASE + offset, &fde), "no FDE");
    assert_int_equal(fde.start, 0x100000 + FUNCTION);
    assert_int_equal(fde.end, fde.start + FUNCTION_SIZE);
    assert_int_equal(fde.personality, 0x200000 + PERSONALITY);
    assert_int_equal(fde.lsda, fde.start + LSDA);
}

/* That is what the length after 'z' is for. */
TEST(an_unknown_last_augmentation_is_skipped)
{
    check_layout(&(struct layout){"zRQ", 1, 0x1b, 0, 0, false, false});
}

TEST(separate_copies_parse_alike)
{
    struct bytes bytes = {0};
    size_t offset = build(&bytes, &usual);
    struct dwarf_section nowhere = {0};
    struct span copy = guarded(bytes.data + offset, bytes.size - offset), head = copy;
    head.address = copy.address = BASE + offset;
    head.size = MIN(head.size, DWARF_HEAD_MAX);

    struct dwarf_record record;
    require(usp_dwarf_record(&nowhere, head, &record), "no record");
    assert_int_equal(record.kind, DWARF_FDE);
    assert_int_equal(record.size, copy.size);
    assert_int_equal(record.cie_address, BASE);
    struct dwarf_fde fde;
    require(usp_dwarf_fde_parse(&nowhere, copy, (struct span){bytes.data, offset, BASE}, &fde),
            "no FDE");
    check_fde(&fde, &usual);
}

TEST(a_truncated_section_is_refused)
{
    for (int variant = 0; variant < 4; variant++) {
        struct layout layout = {"zPLR", 4, 0x1b, 0x9b, 0x1b, variant & 1, variant & 2};
        struct bytes bytes = {0};
        size_t offset = build(&bytes, &layout);
        assert_true(parses(&bytes, &layout, offset));
        while (bytes.size--)
            assert_false(parses(&bytes, &layout, offset));
    }
}

/* The bytes are there, but the record's own length says that they are not its. */
TEST(a_record_that_ends_inside_its_fields_is_refused)
{
    struct bytes whole = {0};
    size_t offset = build(&whole, &usual);
    for (size_t length = 0; length + 4 + strlen(CIE_PROGRAM) < offset; length++) {
        struct bytes bytes = whole;
        patch_uint(&bytes, 0, length, 4);
        require(!parses(&bytes, &usual, offset), "a CIE of length %zu", length);
    }
    for (size_t length = 0; offset + length + 4 + strlen(FDE_PROGRAM) < whole.size; length++) {
        struct bytes bytes = whole;
        patch_uint(&bytes, offset, length, 4);
        require(!parses(&bytes, &usual, offset), "an FDE of length %zu", length);
    }
}

TEST(malformed_fields_are_refused)
{
    const struct layout layout = {"zR", 4, 0x1b, 0, 0, false, false};
    struct bytes whole = {0};
    size_t fde = build(&whole, &layout);
    const struct {
        const char *what;
        size_t offset, size;
        uint64_t value;
    } damages[] = {
        {"a CIE longer than the section", 0, 4, 0x1000},
        {"a reserved length", 0, 4, 0xfffffff0},
        {"a CIE that is an FDE", 4, 4, 4},
        {"version 0", 8, 1, 0},
        {"version 2", 8, 1, 2},
        {"version 5", 8, 1, 5},
        {"an unknown augmentation without a length", 9, 1, 'y'},
        {"3-byte addresses", 12, 1, 3},
        {"augmentation data beyond the CIE", 19, 1, 0x7f},
        {"too little augmentation data", 19, 1, 0},
        {"an undefined encoding", 20, 1, 0x07},
        {"an FDE longer than the section", fde, 4, 0x1000},
        {"an FDE that is a CIE", fde + 4, 4, 0},
        {"an FDE that is its own CIE", fde + 4, 4, 4},
        {"a CIE before the section", fde + 4, 4, fde + 8},
        {"a CIE far away", fde + 4, 4, 0x80000000},
        {"augmentation data beyond the FDE", fde + 16, 1, 0x7f},
    };
    assert_true(parses(&whole, &layout, fde));
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        struct bytes bytes = whole;
        patch_uint(&bytes, damages[i].offset, damages[i].value, damages[i].size);
        require(!parses(&bytes, &layout, fde), "%s", damages[i].what);
    }
    assert_false(parses(&whole, &layout, -8));
    assert_false(parses(&whole, &layout, whole.size));
}

TEST(sizes_that_wrap_around_are_refused)
{
    const struct layout layout = {"", 1, 0, 0, 0, true, false};
    struct bytes bytes = {0};
    size_t offset = put_fde(&bytes, &layout, put_cie(&bytes, &layout), FUNCTION, UINT64_MAX);
    assert_false(parses(&bytes, &layout, offset));
    offset = build(&bytes, &layout);
    for (uint64_t length = -16; length; length++) {
        patch_uint(&bytes, offset + 4, length, 8);
        assert_false(parses(&bytes, &layout, offset));
    }
}

TEST(iteration_skips_a_bad_fde_and_stops_at_a_bad_length)
{
    struct bytes bytes = {0};
    size_t cie = put_cie(&bytes, &usual);
    put_fde(&bytes, &usual, cie, 0x1000, 1);
    patch_uint(&bytes, put_fde(&bytes, &usual, cie, 0x2000, 1) + 16, 0x7f, 1);
    put_fde(&bytes, &usual, put_cie(&bytes, &usual), 0x3000, 1);
    size_t tail = bytes.size;

    static const struct {
        uint32_t length;
        size_t size;
        enum unspool_end end;
    } tails[] = {
        {0, 0, UNSPOOL_END_NO_INFO}, {0, 4, UNSPOOL_END_NO_INFO}, {100, 8, UNSPOOL_END_BAD_INFO}};
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        bytes.size = tail;
        put_uint(&bytes, tails[i].length, tails[i].size);
        struct dwarf_section section = section_of(&bytes, &usual);
        struct dwarf_fde fde;
        uint64_t address = BASE;
        for (uint64_t start = 0x1000; start <= 0x3000; start += 0x2000) {
            require(usp_dwarf_fde_next(&section, &address, &fde) == END_NONE, "no FDE");
            assert_int_equal(fde.start, start);
        }
        assert_int_equal(usp_dwarf_fde_next(&section, &address, &fde), tails[i].end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_length_and_augmentation),
        cmocka_unit_test(every_encoding_in_every_field),
        cmocka_unit_test(pointers_count_from_the_sections_bases),
        cmocka_unit_test(an_unknown_last_augmentation_is_skipped),
        cmocka_unit_test(separate_copies_parse_alike),
        cmocka_unit_test(a_truncated_section_is_refused),
        cmocka_unit_test(a_record_that_ends_inside_its_fields_is_refused),
        cmocka_unit_test(malformed_fields_are_refused),
        cmocka_unit_test(sizes_that_wrap_around_are_refused),
        cmocka_unit_test(iteration_skips_a_bad_fde_and_stops_at_a_bad_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
