/* The three ways to find an FDE, on functions whose places are known. */
#include "dwarf/index.h"
#include "bytes.h"

/* Function n takes the first FUNCTION_SIZE bytes of its stride. They straddle the tables, so that
 * offsets of both signs occur. */
enum { FUNCTIONS_MAX = 37, STRIDE = 16, FUNCTION_SIZE = 10, FIRST = BASE + 0x100 };

static const struct layout layout = {"zR", 1, 0x1b, 0, 0, false, false};

struct tables {
    struct bytes bytes; /* .eh_frame, then .eh_frame_hdr */
    size_t hdr, count;
};

/* The FDEs are in no order. */
static void build(struct tables *tables, size_t count, uint8_t encoding)
{
    struct bytes *bytes = &tables->bytes;
    size_t fdes[FUNCTIONS_MAX] = {0};
    *tables = (struct tables){.count = count};
    size_t cie = put_cie(bytes, &layout);
    for (size_t i = 0; i < count; i++) {
        size_t n = i * 41 % count;
        fdes[n] = put_fde(bytes, &layout, cie, FIRST + n * STRIDE, FUNCTION_SIZE);
    }
    put_uint(bytes, 0, 4);

    tables->hdr = bytes->size;
    put(bytes, (const uint8_t[]){1, 0x1b, encoding == 0xff ? 0xff : 0x03, encoding}, 4);
    put_pointer(bytes, BASE, 0x1b);
    if (encoding == 0xff)
        return;
    put_uint(bytes, count, 4);
    uint64_t origin = (encoding & 0x70) == 0x30 ? BASE + tables->hdr : 0;
    for (size_t n = 0; n < count; n++) {
        put_pointer(bytes, FIRST + n * STRIDE - origin, encoding);
        put_pointer(bytes, BASE + fdes[n] - origin, encoding);
    }
}

static bool open_tables(const struct tables *tables, struct dwarf_index *index)
{
    *index = dwarf_index_of(guarded(tables->bytes.data, tables->bytes.size));
    return usp_dwarf_hdr_parse(span_from(index->section.bytes, BASE + tables->hdr), &index->hdr);
}

static void check_result(const struct tables *tables, uint64_t address, enum unspool_end end,
                         const struct dwarf_fde *fde)
{
    uint64_t offset = address - FIRST;
    bool is_covered = offset < tables->count * STRIDE && offset % STRIDE < FUNCTION_SIZE;
    require(end == (is_covered ? END_NONE : UNSPOOL_END_NO_INFO), "%#lx among %zu", address,
            tables->count);
    if (is_covered)
        assert_int_equal(fde->start, address - offset % STRIDE);
}

/* Every address in and around the functions, and some that are far away. */
static uint64_t next_address(uint64_t address)
{
    if (address < FIRST - 2)
        return FIRST - 2;
    if (address <= FIRST + FUNCTIONS_MAX * STRIDE)
        return address + 1;
    return address < 1ULL << 32 ? FIRST + (1ULL << 32) : address == UINT64_MAX ? 0 : UINT64_MAX;
}

TEST(the_header_finds_every_function)
{
    static const uint8_t encodings[] = {0x3b, 0x3a, 0x3c, 0x00, 0x03, 0x04, 0x1b};
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        for (size_t count = 1; count <= FUNCTIONS_MAX; count++) {
            struct tables tables;
            struct dwarf_index index;
            struct dwarf_fde fde;
            build(&tables, count, encodings[i]);
            require(open_tables(&tables, &index) && index.hdr.count == count, "encoding %#x",
                    encodings[i]);
            assert_int_equal(index.hdr.eh_frame, BASE);
            for (uint64_t address = 1; address; address = next_address(address))
                check_result(&tables, address, usp_dwarf_index_find(&index, address, &fde), &fde);
        }
    }
}

TEST(an_index_and_a_scan_find_every_function)
{
    for (size_t count = 0; count <= FUNCTIONS_MAX; count++) {
        struct tables tables;
        struct dwarf_index index;
        struct dwarf_fde fde;
        struct pair pairs[FUNCTIONS_MAX];
        build(&tables, count, 0xff);
        open_tables(&tables, &index);
        assert_int_equal(usp_dwarf_index_build(&index, NULL, 0), count);
        assert_int_equal(usp_dwarf_index_build(&index, pairs, count), count);
        struct dwarf_index paired = index;
        paired.pairs = pairs;
        paired.pair_count = count;
        for (uint64_t address = 1; address; address = next_address(address)) {
            check_result(&tables, address, usp_dwarf_index_find(&paired, address, &fde), &fde);
            check_result(&tables, address, usp_dwarf_index_find(&index, address, &fde), &fde);
        }
    }
}

static size_t read_span(void *arg, uint64_t address, void *buffer, size_t size)
{
    struct span rest = span_from(*(struct span *)arg, address);
    size = MIN(size, rest.size);
    if (size)
        memcpy(buffer, rest.data, size);
    return size;
}

/* lld 14 sorts the offsets as unsigned numbers, which rotates the table. */
TEST(a_rotated_table_finds_every_function_in_memory_and_through_a_reader)
{
    enum { ENTRY = 8, HEAD = 12 };
    for (size_t rotation = 0; rotation < FUNCTIONS_MAX; rotation++) {
        struct tables tables;
        struct dwarf_index index;
        struct dwarf_fde fde;
        uint8_t sorted[FUNCTIONS_MAX][ENTRY];
        build(&tables, FUNCTIONS_MAX, 0x3b);
        uint8_t *table = tables.bytes.data + tables.hdr + HEAD;
        memcpy(sorted, table, sizeof sorted);
        for (size_t n = 0; n < FUNCTIONS_MAX; n++)
            memcpy(table + n * ENTRY, sorted[(n + rotation) % FUNCTIONS_MAX], ENTRY);
        require(open_tables(&tables, &index), "no header");
        struct dwarf_index read = index;
        assert_int_equal(usp_dwarf_hdr_open(&read.hdr, read_span, &index.section.bytes,
                                            BASE + tables.hdr, UINT64_MAX),
                         END_NONE);
        for (uint64_t address = 1; address; address = next_address(address)) {
            check_result(&tables, address, usp_dwarf_index_find(&index, address, &fde), &fde);
            check_result(&tables, address, usp_dwarf_index_find(&read, address, &fde), &fde);
        }
    }
}

/* Entries of varying size cannot be bisected. */
TEST(a_header_without_a_usable_table_still_locates_the_section)
{
    static const uint8_t encodings[] = {0xff, 0x01, 0x39};
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        struct tables tables;
        struct dwarf_index index;
        build(&tables, 5, encodings[i]);
        require(open_tables(&tables, &index), "encoding %#x", encodings[i]);
        assert_int_equal(index.hdr.eh_frame, BASE);
        assert_int_equal(index.hdr.count, 0);
    }
}

TEST(a_table_is_never_trusted_beyond_its_bytes)
{
    struct tables tables;
    struct dwarf_index index;
    build(&tables, 5, 0x3b);
    while (tables.bytes.size-- > tables.hdr)
        assert_true(!open_tables(&tables, &index) || index.hdr.count == 0);

    /* Times the size of an entry, this count wraps to 0. */
    build(&tables, 5, 0x3b);
    patch_uint(&tables.bytes, tables.hdr + 2, 0x04, 1);
    patch_uint(&tables.bytes, tables.hdr + 8, 1ULL << 61, 8);
    assert_true(!open_tables(&tables, &index) || index.hdr.count == 0);

    build(&tables, 5, 0x3b);
    patch_uint(&tables.bytes, tables.hdr, 2, 1);
    assert_false(open_tables(&tables, &index));
}

TEST(an_entry_that_names_no_fde_is_bad_information)
{
    static const uint64_t places[] = {BASE, BASE - 8, BASE + 3, BASE + 0x10000};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct tables tables;
        struct dwarf_index index;
        struct dwarf_fde fde;
        build(&tables, 1, 0x3b);
        patch_uint(&tables.bytes, tables.hdr + 16, places[i] - (BASE + tables.hdr), 4);
        require(open_tables(&tables, &index), "no header");
        assert_int_equal(usp_dwarf_index_find(&index, FIRST, &fde), UNSPOOL_END_BAD_INFO);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_finds_every_function),
        cmocka_unit_test(an_index_and_a_scan_find_every_function),
        cmocka_unit_test(a_rotated_table_finds_every_function_in_memory_and_through_a_reader),
        cmocka_unit_test(a_header_without_a_usable_table_still_locates_the_section),
        cmocka_unit_test(a_table_is_never_trusted_beyond_its_bytes),
        cmocka_unit_test(an_entry_that_names_no_fde_is_bad_information),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
