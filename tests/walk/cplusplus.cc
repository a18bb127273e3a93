// Both headers from C++, in the places where C++ differs: virtual calls, and a throw under way.
#include "support/probe.h"

namespace
{

shadow stack;

struct Base {
    virtual ~Base() = default;
    virtual void run() = 0;
};

// Its destructor runs from a landing pad, which compilers move to the function's cold part.
struct Guard {
    FRAME ~Guard()
    {
        SHADOW_ENTER(&stack);
        probe(&stack);
    }
};

template <int levels> FRAME void thrower()
{
    SHADOW_ENTER(&stack);
    Guard guard;
    thrower<levels - 1>();
}

template <> FRAME void thrower<0>()
{
    throw 0;
}

struct Derived : Base {
    FRAME void run() override
    {
        SHADOW_ENTER(&stack);
        try {
            thrower<3>();
        } catch (int) {
            probe(&stack);
        }
    }
};

} // namespace

int main()
{
    Derived derived;
    Base *volatile base = &derived;
    probe_state.must_reach_root = true;
    base->run();
    return probe_verdict() || probe_state.probes != 4;
}
