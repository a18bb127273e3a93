/* The hardware's shadow stack. It holds one word for each frame: the return address, or for a frame
 * that a signal interrupted the kernel's token. Whoever skips frames must drop their words.
 * Assembly may include this. */
#pragma once

#ifdef __ASSEMBLER__
/* clang-format off */
/* Pops the shadow stack up to the address in `target`, unless that is 0. It overwrites `target`,
 * rax and r11. One instruction pops at most 255 words. */
.macro POP_SHADOW target
    test %\target, %\target
    jz .Lpopped\@
    rdsspq %rax
    sub %rax, %\target
    shr $3, %\target
.Lpop\@:
    mov $255, %r11d
    cmp %r11, %\target
    cmovb %\target, %r11
    incsspq %r11
    sub %r11, %\target
    jnz .Lpop\@
.Lpopped\@:
.endm
/* clang-format on */
#else
#include "common/checked.h"

/* The address of the innermost word that holds `return_address`, which must be that of a live
 * frame; or 0 if the thread has no shadow stack. The instruction then does nothing. */
static ALWAYS_INLINE uint64_t shadow_find(uint64_t return_address)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    while (unlikely(pointer) && peek(pointer) != return_address)
        pointer += 8;
    return pointer;
}
#endif
