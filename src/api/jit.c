#include "jit/fdes.h"

int unspool_jit_add(const void *eh_frame, size_t size)
{
    return usp_jit_add_frames(JIT_NATIVE, eh_frame, size, (struct dwarf_bases){0});
}

int unspool_jit_remove(const void *eh_frame)
{
    return usp_jit_remove(JIT_NATIVE, eh_frame);
}
