#include "elf/plt.h"

enum { SHORT_STUB = 8, LONG_STUB = 16 };

static bool accept(struct reader *code, const char *bytes)
{
    size_t size = strlen(bytes);
    if (code->rest.size < size || memcmp(code->rest.data, bytes, size) != 0)
        return false;
    reader_span(code, size);
    return true;
}

static bool decode(struct span bytes, struct plt_stub *stub)
{
    struct reader code = {.rest = bytes};
    *stub = (struct plt_stub){.address = bytes.address, .size = LONG_STUB};

    bool has_endbr = accept(&code, "\xf3\x0f\x1e\xfa");
    if (has_endbr && accept(&code, "\x68")) { /* push $index; [bnd] jmp binder */
        stub->is_lazy = true;
        stub->target = reader_uint(&code, 4);
        accept(&code, "\xf2");
        return accept(&code, "\xe9");
    }
    if (accept(&code, "\x41\xbb")) /* mold: mov $index, %r11d */
        reader_uint(&code, 4);
    accept(&code, "\xf2");
    if (!accept(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return false;
    int64_t displacement = reader_int(&code, 4);
    stub->target = code.rest.address + displacement;
    if (code.rest.address - bytes.address <= SHORT_STUB && !accept(&code, "\x68"))
        stub->size = SHORT_STUB;
    return !code.failed;
}

bool usp_elf_plt_next(struct span *code, struct plt_stub *stub)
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
