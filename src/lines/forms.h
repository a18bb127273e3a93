/* How DWARF spells values: the length that starts a unit, and each form of an attribute. */
#pragma once
#include "common/reader.h"
#include "lines/codes.h"

/* What the sizes of a unit's values depend on. */
struct format {
    uint8_t version, offset_size, address_size;
};

/* The length that starts a unit of any section; it also tells the size of offsets. */
static inline uint64_t read_length(struct reader *reader, uint8_t *offset_size)
{
    uint64_t length = reader_uint(reader, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? reader_uint(reader, 8) : length;
}

/* As reader_uint, without a call to memcpy for the usual sizes. */
static ALWAYS_INLINE uint64_t read_sized(struct reader *reader, size_t size)
{
    return size == 4   ? reader_uint(reader, 4)
           : size == 1 ? reader_uint(reader, 1)
           : size == 8 ? reader_uint(reader, 8)
           : size == 2 ? reader_uint(reader, 2)
                       : reader_uint(reader, MIN(size, 8));
}

/* Null if it is not terminated. */
static inline const char *read_string(struct reader *reader)
{
    const uint8_t *text = reader->rest.data;
    const uint8_t *end = reader->rest.size ? memchr(text, '\0', reader->rest.size) : NULL;
    reader_span(reader, end ? (uint64_t)(end - text) + 1 : UINT64_MAX);
    return end ? (const char *)text : NULL;
}

enum value_kind {
    VALUE_NONE, /* absent, or of no use to us */
    VALUE_NUMBER,
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_LIST_INDEX,
    VALUE_TEXT, /* the number is a pointer */
    VALUE_STRING,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING,
    VALUE_SHARED_STRING,
    VALUE_UNIT_REFERENCE,
    VALUE_FILE_REFERENCE,
    VALUE_SHARED_REFERENCE,
};

struct value {
    enum value_kind kind;
    uint64_t number;
};

/* A form's size is a number of bytes up to 16, or one of these. */
enum {
    SIZE_UNKNOWN,
    SIZE_OFFSET = 17,
    SIZE_ADDRESS,
    SIZE_NOTHING,
    SIZE_ULEB, /* from here on it differs from value to value */
    SIZE_SLEB,
    SIZE_STRING,
    SIZE_BLOCK,
    SIZE_BLOCK1,
    SIZE_BLOCK2,
    SIZE_BLOCK4,
    SIZE_INDIRECT,
};

struct form {
    uint8_t size, kind;
};

/* Never gives SIZE_OFFSET or SIZE_ADDRESS, but what they come to. */
static ALWAYS_INLINE struct form form_of(uint64_t code, struct format format)
{
    static const struct form forms[] = {
        [DW_FORM_addr] = {SIZE_ADDRESS, VALUE_ADDRESS},
        [DW_FORM_addrx] = {SIZE_ULEB, VALUE_ADDRESS_INDEX},
        [DW_FORM_addrx1] = {1, VALUE_ADDRESS_INDEX},
        [DW_FORM_addrx2] = {2, VALUE_ADDRESS_INDEX},
        [DW_FORM_addrx3] = {3, VALUE_ADDRESS_INDEX},
        [DW_FORM_addrx4] = {4, VALUE_ADDRESS_INDEX},
        [DW_FORM_block] = {SIZE_BLOCK, VALUE_NONE},
        [DW_FORM_block1] = {SIZE_BLOCK1, VALUE_NONE},
        [DW_FORM_block2] = {SIZE_BLOCK2, VALUE_NONE},
        [DW_FORM_block4] = {SIZE_BLOCK4, VALUE_NONE},
        [DW_FORM_data1] = {1, VALUE_NUMBER},
        [DW_FORM_data2] = {2, VALUE_NUMBER},
        [DW_FORM_data4] = {4, VALUE_NUMBER},
        [DW_FORM_data8] = {8, VALUE_NUMBER},
        [DW_FORM_data16] = {16, VALUE_NONE},
        [DW_FORM_exprloc] = {SIZE_BLOCK, VALUE_NONE},
        [DW_FORM_flag] = {1, VALUE_NONE},
        [DW_FORM_flag_present] = {SIZE_NOTHING, VALUE_NONE},
        [DW_FORM_implicit_const] = {SIZE_NOTHING, VALUE_NUMBER},
        [DW_FORM_indirect] = {SIZE_INDIRECT, VALUE_NONE},
        [DW_FORM_line_strp] = {SIZE_OFFSET, VALUE_LINE_STRING},
        [DW_FORM_loclistx] = {SIZE_ULEB, VALUE_NONE},
        [DW_FORM_ref1] = {1, VALUE_UNIT_REFERENCE},
        [DW_FORM_ref2] = {2, VALUE_UNIT_REFERENCE},
        [DW_FORM_ref4] = {4, VALUE_UNIT_REFERENCE},
        [DW_FORM_ref8] = {8, VALUE_UNIT_REFERENCE},
        [DW_FORM_ref_addr] = {SIZE_OFFSET, VALUE_FILE_REFERENCE},
        [DW_FORM_ref_sig8] = {8, VALUE_NONE},
        [DW_FORM_ref_sup4] = {4, VALUE_SHARED_REFERENCE},
        [DW_FORM_ref_sup8] = {8, VALUE_SHARED_REFERENCE},
        [DW_FORM_ref_udata] = {SIZE_ULEB, VALUE_UNIT_REFERENCE},
        [DW_FORM_rnglistx] = {SIZE_ULEB, VALUE_LIST_INDEX},
        [DW_FORM_sdata] = {SIZE_SLEB, VALUE_NUMBER},
        [DW_FORM_sec_offset] = {SIZE_OFFSET, VALUE_NUMBER},
        [DW_FORM_string] = {SIZE_STRING, VALUE_TEXT},
        [DW_FORM_strp] = {SIZE_OFFSET, VALUE_STRING},
        [DW_FORM_strp_sup] = {SIZE_OFFSET, VALUE_SHARED_STRING},
        [DW_FORM_strx] = {SIZE_ULEB, VALUE_STRING_INDEX},
        [DW_FORM_strx1] = {1, VALUE_STRING_INDEX},
        [DW_FORM_strx2] = {2, VALUE_STRING_INDEX},
        [DW_FORM_strx3] = {3, VALUE_STRING_INDEX},
        [DW_FORM_strx4] = {4, VALUE_STRING_INDEX},
        [DW_FORM_udata] = {SIZE_ULEB, VALUE_NUMBER},
    };
    if (unlikely(code >= COUNT_OF(forms)))
        code = code == DW_FORM_GNU_addr_index  ? DW_FORM_addrx
               : code == DW_FORM_GNU_str_index ? DW_FORM_strx
               : code == DW_FORM_GNU_strp_alt  ? DW_FORM_strp_sup
               : code != DW_FORM_GNU_ref_alt   ? 0
               : format.offset_size == 4       ? DW_FORM_ref_sup4
                                               : DW_FORM_ref_sup8;
    struct form form = forms[code];
    if (form.size == SIZE_ADDRESS || (code == DW_FORM_ref_addr && format.version == 2))
        form.size = format.address_size;
    else if (form.size == SIZE_OFFSET)
        form.size = format.offset_size;
    return form;
}

/* An unknown form fails the reader, as nothing after it can be found. */
static ALWAYS_INLINE struct value read_value(struct reader *reader, uint64_t code,
                                             struct format format)
{
    struct form form = form_of(code, format);
    if (unlikely(form.size == SIZE_INDIRECT))
        form = form_of(reader_uleb(reader), format);
    struct value value = {form.kind, 0};
    if (likely(form.size - 1U < 8))
        value.number = read_sized(reader, form.size);
    else if (form.size == SIZE_ULEB || form.size == SIZE_SLEB)
        value.number = reader_leb(reader, form.size == SIZE_SLEB);
    else if (form.size == SIZE_STRING)
        value.number = (uintptr_t)read_string(reader);
    else if (form.size == SIZE_BLOCK)
        reader_span(reader, reader_uleb(reader));
    else if (form.size >= SIZE_BLOCK1 && form.size <= SIZE_BLOCK4)
        reader_span(reader, read_sized(reader, 1U << (form.size - SIZE_BLOCK1)));
    else if (form.size == 16)
        reader_span(reader, 16);
    else if (form.size != SIZE_NOTHING)
        reader_fail(reader);
    return value;
}
