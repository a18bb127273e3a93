/* A protection key can keep a thread from reading what is sound: text that was made execute-only,
 * or the stack that a signal interrupted, as a handler starts with no right to any key but the
 * first. A thread sets its own rights, without a system call. Safe anywhere. */
#pragma once
#include "common/host.h"

enum { KEYS_UNKNOWN, KEYS_ABSENT, KEYS_PRESENT };

extern HIDDEN _Atomic unsigned char usp_keys;

/* Asks the processor, which is slow in a virtual machine. Returns whether there are keys. */
bool usp_keys_find(void);

/* The thread's rights if some key keeps it from reading, and otherwise 0. */
static ALWAYS_INLINE uint64_t keys_barring(void)
{
    unsigned keys = usp_keys;
    if (keys == KEYS_ABSENT || (unlikely(keys == KEYS_UNKNOWN) && !usp_keys_find()))
        return 0;
    uint64_t rights = key_rights();
    return rights == key_rights_to_read(rights) ? 0 : rights;
}

/* Lets the thread read under every key, until the result is given to keys_close. A handler that
 * comes in between has rights of its own, and keeps them if it leaves by siglongjmp. */
static ALWAYS_INLINE uint64_t keys_open(void)
{
    uint64_t former = keys_barring();
    if (former)
        set_key_rights(key_rights_to_read(former));
    return former;
}

static ALWAYS_INLINE void keys_close(uint64_t former)
{
    if (former)
        set_key_rights(former);
}
