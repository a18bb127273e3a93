/* A library whose one working function is called NAME. */
#include "spin.h"

#include <pthread.h>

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
static void *run(void *arg)
{
    plugin_entry(AT_START);
    return arg;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
    pthread_join(thread, NULL);
}
#endif
