/* A signal trampoline for x86_64 whose first byte follows the last of another function, so that
 * looking it up as the return from a call gives the wrong name. */
#pragma once

void restorer(void);
__asm__(".pushsection .text\n"
        ".type neighbour, @function; neighbour: ret; .size neighbour, 1\n"
        ".type restorer, @function; restorer: mov $15, %eax; syscall; .size restorer, 7\n"
        ".popsection");
