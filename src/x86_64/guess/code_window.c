#include "x86_64/guess/code_window.h"

#include "common/sys.h"

static struct span contents(const struct code_window *window)
{
    return (struct span){window->bytes, window->size, window->start};
}

/* What comes just before an address is often wanted next, but another page may be unreadable. */
static void fill(struct code_window *window, uint64_t address)
{
    if (window->reads_left <= 0)
        return;
    window->reads_left--;
    window->start = address - MIN(address % PAGE_BYTES, CODE_WINDOW_BEHIND);
    window->size =
        window->walk->ops->read_code(window->walk, window->start, window->bytes, CODE_WINDOW_BYTES);
    if (window->start != address && window->size <= address - window->start) {
        window->start = address;
        window->size =
            window->walk->ops->read_code(window->walk, address, window->bytes, CODE_WINDOW_BYTES);
    }
}

const uint8_t *usp_code_window_at(struct code_window *window, uint64_t address, size_t size)
{
    if (!span_holds(contents(window), address, size))
        fill(window, address);
    return span_holds(contents(window), address, size) ? window->bytes + (address - window->start)
                                                       : NULL;
}

bool usp_code_window_equals(struct code_window *window, uint64_t address, const void *bytes,
                            size_t size)
{
    const uint8_t *code = usp_code_window_at(window, address, size);
    return code && !memcmp(code, bytes, size);
}

static bool decode_contents(const struct code_window *window, uint64_t address,
                            struct instruction *instruction)
{
    struct span rest = span_from(contents(window), address);
    return rest.size && usp_decode(rest.data, rest.size, instruction);
}

bool usp_code_window_decode(struct code_window *window, uint64_t address,
                            struct instruction *instruction)
{
    if (decode_contents(window, address, instruction))
        return true;
    fill(window, address);
    return decode_contents(window, address, instruction);
}
