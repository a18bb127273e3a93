/* What the personality routines of C and C++ would do at a call site, where that does not depend on
 * the exception. Reading their table is most of what a frame costs them, so it is read once. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum duty {
    DUTY_NONE,    /* any exception passes the frame by */
    DUTY_CLEANUP, /* any exception enters the landing pad, which resumes it */
    DUTY_ASK,     /* the personality routine decides */
    DUTY_UNREAD,  /* only a backtrace has come this way */
};

/* Whether the routine is __gxx_personality_v0 or __gcc_personality_v0. Any other may keep what it
 * likes in its LSDA. */
bool usp_lsda_is_standard(uint64_t personality);

/* The duty at `address`, by a standard routine's LSDA. *pad is set for DUTY_CLEANUP. */
enum duty usp_lsda_duty(uint64_t lsda, uint64_t function, uint64_t address, uint64_t *pad);
