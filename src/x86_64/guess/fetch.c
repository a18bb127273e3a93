#include "x86_64/guess/fetch.h"

static bool decode_contents(const struct code_window *window, uint64_t address,
                            struct instruction *instruction)
{
    struct span rest = span_from(code_window_contents(window), address);
    return rest.size && usp_decode(rest.data, rest.size, instruction);
}

bool usp_code_window_decode(struct code_window *window, uint64_t address,
                            struct instruction *instruction)
{
    if (decode_contents(window, address, instruction))
        return true;
    usp_code_window_fill(window, address);
    return decode_contents(window, address, instruction);
}
