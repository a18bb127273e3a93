/* A JIT that gives one FDE to LLVM's libunwind, and throws through its code. It prints whether the
 * exception was caught, and whether backtrace() got through that code. */
#include <cstdio>
#include <execinfo.h>

#include "jit/generate.h"

extern "C" void __register_frame(const void *), __deregister_frame(const void *);

static void land(void *is_traced, uintptr_t return_address)
{
    void *ips[3];
    *(bool *)is_traced = backtrace(ips, 3) == 3 && (uintptr_t)ips[2] == return_address;
    throw 1;
}

static generated *function;

__attribute__((destructor)) static void take_back()
{
    __deregister_frame(&function->frames.fde);
    std::puts("taken back");
}

extern "C" int run()
{
    bool is_traced = false;
    function = generated_map(1);
    generate(function, 32);
    function->frames.terminator = 1; /* LLVM needs none */
    __register_frame(&function->frames.fde);
    try {
        ((generated_fn *)(void *)function->code)(&is_traced, land);
    } catch (int) {
        std::printf("caught, traced %d, ", is_traced);
    }
    return 0;
}
