#include "walk/code_window.h"

#include "common/cold.h"
#include "common/sys.h"

/* What comes just before an address is often wanted next, but another page may be unreadable. */
AUDIT_PATH void usp_code_window_fill(struct code_window *window, uint64_t address)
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

AUDIT_PATH const uint8_t *usp_code_window_at(struct code_window *window, uint64_t address,
                                             size_t size)
{
    if (!span_holds(code_window_contents(window), address, size))
        usp_code_window_fill(window, address);
    return span_holds(code_window_contents(window), address, size)
               ? window->bytes + (address - window->start)
               : NULL;
}

AUDIT_PATH bool usp_code_window_equals(struct code_window *window, uint64_t address,
                                       const void *bytes, size_t size)
{
    const uint8_t *code = usp_code_window_at(window, address, size);
    return code && !memcmp(code, bytes, size);
}

bool usp_walk_follows_call(struct walk *walk, uint64_t address)
{
    struct code_window window;
    code_window_open(&window, walk, 2);
    return walk->arch->follows_call(&window, address);
}

bool usp_walk_is_coroutine_exit(struct walk *walk, uint64_t address)
{
    struct code_window window;
    code_window_open(&window, walk, 2);
    return walk->arch->is_coroutine_exit(&window, address);
}
