/* Every DW_EH_PE encoding. Numbers are spelled out, so that a wrong constant cannot hide. */
#include "bytes.h"

static const struct dwarf_bases bases = {
    .text = 0x1000000, .data = 0x2000000, .function = 0x3000000};

static const struct format {
    uint8_t encoding;
    const uint8_t *data;
    size_t size;
    uint64_t value;
} formats[] = {
    {0x00, CODE("\x01\x02\x03\x04\x05\x06\x07\x88"), 0x8807060504030201},
    {0x01, CODE("\xe5\x8e\x26"), 624485},
    {0x01, CODE("\x7f"), 127},
    {0x01, CODE("\x81\x80\x80\x00"), 1},
    {0x01, CODE("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), UINT64_MAX},
    {0x02, CODE("\x01\x82"), 0x8201},
    {0x03, CODE("\x01\x02\x03\x84"), 0x84030201},
    {0x04, CODE("\x01\x02\x03\x04\x05\x06\x07\x88"), 0x8807060504030201},
    {0x08, CODE("\xfe\xff\xff\xff\xff\xff\xff\xff"), -2},
    {0x09, CODE("\xc0\xbb\x78"), -123456},
    {0x09, CODE("\x7f"), -1},
    {0x09, CODE("\xff\x00"), 127},
    {0x09, CODE("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"), INT64_MIN},
    {0x0a, CODE("\xfe\xff"), -2},
    {0x0a, CODE("\xff\x7f"), 0x7fff},
    {0x0b, CODE("\x00\x00\x00\x80"), INT32_MIN},
    {0x0b, CODE("\x01\x02\x03\x04"), 0x04030201},
    {0x0c, CODE("\xfd\xff\xff\xff\xff\xff\xff\xff"), -3},
};

static void expect(struct span bytes, uint8_t encoding, uint64_t wanted)
{
    struct reader reader = {.rest = bytes};
    uint64_t value = usp_dwarf_pointer(&reader, encoding, &bases);
    require(!reader.failed && !reader.rest.size && value == wanted, "encoding %#x gave %#lx",
            encoding, value);
}

static void expect_failure(struct span bytes, uint8_t encoding)
{
    struct reader reader = {.rest = bytes};
    usp_dwarf_pointer(&reader, encoding, &bases);
    require(reader.failed, "encoding %#x on %zu bytes", encoding, bytes.size);
}

TEST(every_format_on_every_base)
{
    const uint64_t origins[] = {0, BASE, bases.text, bases.data, bases.function};
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        for (unsigned base = 0; base < COUNT_OF(origins); base++) {
            struct span bytes = guarded(format->data, format->size);
            uint8_t encoding = format->encoding | base << 4;
            expect(bytes, encoding, origins[base] + format->value);
            expect(bytes, encoding | 0x80, origins[base] + format->value);
        }
    }
}

TEST(aligned_skips_to_a_whole_word)
{
    for (unsigned padding = 0; padding < 8; padding++) {
        struct bytes bytes = {0};
        put_uint(&bytes, UINT64_MAX, padding);
        put_uint(&bytes, 0x123456789a, 8);
        struct span span = guarded(bytes.data, bytes.size);
        span.address -= padding;
        expect(span, 0x50, 0x123456789a);
        span.size--;
        expect_failure(span, 0x50);
    }
}

TEST(null_stays_null)
{
    for (unsigned base = 0; base <= 0x40; base += 0x10)
        expect(guarded(CODE("\0\0\0\0")), base | 0x0b, 0);
    expect(guarded(CODE("")), 0xff, 0);
}

TEST(truncated_pointers_fail)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t size = 0; size < formats[i].size; size++)
            expect_failure(guarded(formats[i].data, size), formats[i].encoding);
}

TEST(undefined_encodings_fail)
{
    static const uint8_t undefined[] = {0x05, 0x06, 0x07, 0x0d, 0x0e, 0x0f, 0x63, 0x73};
    for (size_t i = 0; i < COUNT_OF(undefined); i++)
        expect_failure(guarded(CODE("0123456789abcdef")), undefined[i]);
}

TEST(an_endless_leb128_fails)
{
    uint8_t endless[1000];
    memset(endless, 0x81, sizeof endless);
    endless[sizeof endless - 1] = 0;
    expect_failure(guarded(endless, sizeof endless), 0x01);
    expect_failure(guarded(endless, sizeof endless), 0x09);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_on_every_base),
        cmocka_unit_test(aligned_skips_to_a_whole_word),
        cmocka_unit_test(null_stays_null),
        cmocka_unit_test(truncated_pointers_fail),
        cmocka_unit_test(undefined_encodings_fail),
        cmocka_unit_test(an_endless_leb128_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
