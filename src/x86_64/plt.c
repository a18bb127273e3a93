/* The PLT stubs of the GNU linkers, lld and mold. */
#include "x86_64/arch.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum { SHORT_STUB = 8, LONG_STUB = 16 };

static bool accept(struct reader *code, const char *bytes)
{
    size_t size = strlen(bytes);
    if (code->rest.size < size || memcmp(code->rest.data, bytes, size) != 0)
        return false;
    reader_span(code, size);
    return true;
}

/* [mov $index, %r11d, as mold has it] [bnd] jmp *slot(%rip) */
static bool accept_jump(struct reader *code, uint64_t *slot)
{
    if (accept(code, "\x41\xbb"))
        reader_uint(code, 4);
    accept(code, "\xf2");
    if (!accept(code, "\xff\x25"))
        return false;
    int64_t displacement = reader_int(code, 4);
    *slot = code->rest.address + displacement;
    return !code->failed;
}

static bool decode(struct span bytes, struct plt_stub *stub)
{
    struct reader code = {.rest = bytes};
    *stub = (struct plt_stub){.address = bytes.address, .size = LONG_STUB};

    bool has_endbr = accept(&code, ENDBR64);
    if (has_endbr && accept(&code, "\x68")) { /* push $index; [bnd] jmp binder */
        stub->is_lazy = true;
        stub->target = reader_uint(&code, 4);
        accept(&code, "\xf2");
        return accept(&code, "\xe9");
    }
    if (!accept_jump(&code, &stub->target))
        return false;
    if (code.rest.address - bytes.address <= SHORT_STUB && !accept(&code, "\x68"))
        stub->size = SHORT_STUB;
    return !code.failed;
}

bool usp_x86_64_plt_next(struct span *code, struct plt_stub *stub)
{
    *code = span_from(*code, code->address + (-code->address & (SHORT_STUB - 1)));
    for (; code->size; *code = span_from(*code, code->address + SHORT_STUB)) {
        if (decode(*code, stub)) {
            stub->size = MIN(stub->size, code->size);
            *code = span_from(*code, code->address + stub->size);
            return true;
        }
    }
    return false;
}

/* After its jump, a stub has the lazy binder's push, or padding. */
bool usp_x86_64_plt_starts(struct span bytes)
{
    struct reader code = {.rest = bytes};
    uint64_t slot;
    accept(&code, ENDBR64);
    return accept_jump(&code, &slot) &&
           (!code.rest.size || accept(&code, "\x68") || accept(&code, "\x66") ||
            accept(&code, "\x0f\x1f") || accept(&code, "\xcc"));
}
