#include "x86_64/guess/code_window.h"

#include "common/sys.h"

static struct span held(const struct text *text)
{
    return (struct span){text->bytes, text->size, text->start};
}

/* What comes just before an address is often wanted next, but another page may be unreadable. */
static void fill(struct text *text, uint64_t address)
{
    if (text->reads_left <= 0)
        return;
    text->reads_left--;
    text->start = address - MIN(address % PAGE_BYTES, TEXT_BEHIND);
    text->size = text->walk->ops->read_code(text->walk, text->start, text->bytes, TEXT_BYTES);
    if (text->start != address && text->size <= address - text->start) {
        text->start = address;
        text->size = text->walk->ops->read_code(text->walk, address, text->bytes, TEXT_BYTES);
    }
}

const uint8_t *usp_text_at(struct text *text, uint64_t address, size_t size)
{
    if (!span_holds(held(text), address, size))
        fill(text, address);
    return span_holds(held(text), address, size) ? text->bytes + (address - text->start) : NULL;
}

bool usp_text_equals(struct text *text, uint64_t address, const void *bytes, size_t size)
{
    const uint8_t *code = usp_text_at(text, address, size);
    return code && !memcmp(code, bytes, size);
}

static bool decode_held(const struct text *text, uint64_t address, struct instruction *instruction)
{
    struct span rest = span_from(held(text), address);
    return rest.size && usp_decode(rest.data, rest.size, instruction);
}

bool usp_text_decode(struct text *text, uint64_t address, struct instruction *instruction)
{
    if (decode_held(text, address, instruction))
        return true;
    fill(text, address);
    return decode_held(text, address, instruction);
}
