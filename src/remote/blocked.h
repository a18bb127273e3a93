/* What a stop does to the system call in which a thread sleeps. */
#pragma once
#include "remote/task.h"

/* Most calls start again by themselves. These fail with EINTR instead, having done nothing. */
bool usp_blocked_needs_restart(long call);

/* What the program could still tell, once its call has been started again. */
enum harm {
    HARM_NONE,
    HARM_LAWFUL, /* a timeout starts afresh, or a transfer may end with a short count */
    HARM_WRONG   /* the call would end in another way */
};

enum harm usp_blocked_harm(const struct task *task, const struct sleep *sleep);
