/* The PLT stubs of the GNU linkers, lld and mold:
 *
 *   [bti c]  adrp x16, slot;  ldr x17, [x16, :lo12:slot];  add x16, x16, :lo12:slot
 *   [autia1716]  br x17  [nop]
 *
 * mold leaves out the addition where nothing is bound lazily. */
#include "aarch64/arch.h"
#include "aarch64/guess/decode.h"

/* Takes the next instruction if its bits under `mask` are `pattern`. */
static bool accept(struct reader *code, uint32_t mask, uint32_t pattern, uint32_t *word)
{
    struct reader ahead = *code;
    *word = reader_uint(&ahead, 4);
    if (ahead.failed || (*word & mask) != pattern)
        return false;
    *code = ahead;
    return true;
}

static bool decode(struct span bytes, struct plt_stub *stub)
{
    struct reader code = {.rest = bytes};
    uint32_t page, load, other;
    accept(&code, UINT32_MAX, WORD_BTI_C, &other);
    uint64_t here = code.rest.address;
    if (!accept(&code, 0x9f00001f, 0x90000010, &page) ||
        !accept(&code, 0xffc003ff, 0xf9400211, &load))
        return false;
    accept(&code, 0xffc003ff, 0x91000210, &other);
    accept(&code, UINT32_MAX, WORD_AUTIA1716, &other);
    if (!accept(&code, UINT32_MAX, WORD_BR_X17, &other))
        return false;
    uint64_t pages = (uint64_t)signed_field(page, 5, 19) * 4 + field(page, 29, 2);
    *stub = (struct plt_stub){.address = bytes.address,
                              .target = (here / 4096 + pages) * 4096 + 8ULL * field(load, 10, 12),
                              .size = code.rest.address - bytes.address};
    return true;
}

bool usp_aarch64_plt_next(struct span *code, struct plt_stub *stub)
{
    *code = span_from(*code, code->address + (-code->address & 3));
    for (; code->size; *code = span_from(*code, code->address + 4)) {
        if (decode(*code, stub)) {
            *code = span_from(*code, code->address + stub->size);
            return true;
        }
    }
    return false;
}

bool usp_aarch64_plt_starts(struct span bytes)
{
    struct plt_stub stub;
    return decode(bytes, &stub);
}
