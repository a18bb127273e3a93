/* A library whose one working function is called NAME. */
#include "spin.h"

#ifndef NAME
#define NAME plugin_work
#endif

FRAME int NAME(int milliseconds)
{
    return spin(milliseconds);
}

int plugin_entry(int milliseconds)
{
    return NAME(milliseconds) + 1;
}

#ifdef AT_START
__attribute__((constructor)) static void start(void)
{
    plugin_entry(AT_START);
}
#endif
