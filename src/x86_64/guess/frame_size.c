/* How far a function's frame pointer lies above its stack pointer, read off its code. */
#include "x86_64/arch.h"
#include "x86_64/guess/effects.h"

enum { TRIES = 4 };

static bool is_framed(const struct effects *effects)
{
    return places_compare(effects->sp, effects->bp) && effects->sp <= effects->bp;
}

/* Code that follows a return or a jump has the frame that the last branch had. */
static bool sweep(const uint8_t *code, size_t size, uint64_t *distance)
{
    struct effects effects = effects_none(), body = effects;
    struct instruction now;
    for (size_t at = 0; at < size; at += now.length) {
        if (!usp_decode(code + at, size - at, &now))
            return false;
        usp_effects_run(&effects, &now);
        if (!effects.sp) /* alloca, or a realigned stack */
            return false;
        if (now.operation >= OP_BRANCH && now.operation < OP_RETURN && is_framed(&effects))
            body = effects;
        if (now.operation >= OP_JUMP)
            effects = body;
    }
    *distance = effects.bp - effects.sp;
    return is_framed(&effects);
}

bool usp_x86_64_fp_distance(struct span code, uint64_t *distance)
{
    static const uint8_t set_fp[] = {0x48, 0x89, 0xe5}; /* mov %rsp, %rbp */
    int tries = 0;
    /* The bytes may also be part of other instructions. */
    for (size_t size = sizeof set_fp; size <= code.size && tries < TRIES; size++) {
        const uint8_t *start = code.data + code.size - size;
        if (memcmp(start, set_fp, sizeof set_fp) != 0)
            continue;
        if (sweep(start, size, distance))
            return true;
        tries++;
    }
    return false;
}
