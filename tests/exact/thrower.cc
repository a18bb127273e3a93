// For switches.c: a throw that passes a plain frame and a destructor on its way to a handler.
#include "support/shadow.h"

static volatile int sink;

struct guard {
    ~guard()
    {
        sink = sink + 1;
    }
};

static FRAME void throws(int value)
{
    if (value)
        throw value;
}

static FRAME void passes(int value)
{
    throws(value);
    sink = value;
}

static FRAME void cleans_up(int value)
{
    guard held;
    passes(value);
}

static FRAME void passes_again(int value)
{
    cleans_up(value);
    sink = value;
}

extern "C" FRAME void throw_and_catch()
{
    try {
        passes_again(sink + 1);
    } catch (int value) {
        sink = value;
    }
}
