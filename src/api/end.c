#include <unspool.h>

const char *unspool_end_text(enum unspool_end end)
{
    switch (end) {
    case UNSPOOL_END_ROOT:
        return "reached the root";
    case UNSPOOL_END_FULL:
        return "buffer full";
    case UNSPOOL_END_SNAPSHOT:
        return "ran out of the stack copy";
    case UNSPOOL_END_NO_INFO:
        return "no unwind information";
    case UNSPOOL_END_UNREADABLE:
        return "unreadable memory";
    case UNSPOOL_END_LOOP:
        return "frames form a loop";
    case UNSPOOL_END_BAD_INFO:
        return "malformed unwind information";
    case UNSPOOL_END_BAD_ADDRESS:
        return "return address is not code";
    case UNSPOOL_END_NO_REGISTER:
        return "a needed register is unknown";
    case UNSPOOL_END_NO_FILE:
        return "file missing or refused";
    case UNSPOOL_END_INVALID:
        return "invalid arguments";
    case UNSPOOL_END_RESERVED:
        break;
    }
    return "unknown reason";
}
