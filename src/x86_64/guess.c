#include "x86_64/guess.h"

shape_t usp_guess_shape(struct walk *walk, const struct code_info *info, uint64_t pc, bool is_exact)
{
    if (is_exact)
        return shape_make(info->place == CODE_NONE ? SHAPE_RSP : SHAPE_UNSURE, 0) | SHAPE_GUESSED;
    if (info->place == CODE_NONE || !usp_guess_follows_call(walk, pc))
        return shape_end(UNSPOOL_END_BAD_ADDRESS);
    return shape_frame_pointer() | SHAPE_GUESSED;
}

bool usp_guess_is_coroutine_exit(struct walk *walk, uint64_t address)
{
    static const uint8_t mov_rbx_rsp[] = {0x48, 0x89, 0xdc};
    uint8_t code[sizeof mov_rbx_rsp];
    return walk->ops->read_code(walk, address, code, sizeof code) == sizeof code &&
           !memcmp(code, mov_rbx_rsp, sizeof code);
}

bool usp_guess_follows_call(struct walk *walk, uint64_t address)
{
    uint8_t code[7];
    if (walk->ops->read_code(walk, address - sizeof code, code, sizeof code) != sizeof code)
        return true;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10)
            return true;
    return code[sizeof code - 5] == 0xe8;
}
