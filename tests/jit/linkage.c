/* A JIT that tells libgcc alone about its code. It prints which unwinders get through that code. */
#include <execinfo.h>
#include <stdbool.h>
#include <stdio.h>
#include <unwind.h>

#include <unspool.h>

#include "generate.h"

#ifndef TRACE
#define TRACE unspool_backtrace
#endif

void __register_frame(const void *), __deregister_frame(const void *);

struct finding {
    uintptr_t wanted;
    bool by_libgcc, by_us;
};

static _Unwind_Reason_Code seek(struct _Unwind_Context *context, void *argument)
{
    struct finding *finding = argument;
    finding->by_libgcc |= _Unwind_GetIP(context) == finding->wanted;
    return _URC_NO_REASON;
}

static void land(void *argument, uintptr_t return_address)
{
    struct finding *finding = argument;
    void *ips[3];
    finding->wanted = return_address;
    finding->by_us = TRACE(ips, 3) == 3 && (uintptr_t)ips[2] == return_address;
    _Unwind_Backtrace(seek, finding);
}

int main(void)
{
    struct generated *function = generated_map(1);
    struct finding finding = {0};
    generate(function, 32);
    __register_frame(&function->frames);
    ((generated_fn *)(void *)function->code)(&finding, land);
    __deregister_frame(&function->frames);
    printf("libgcc %d, unspool %d\n", finding.by_libgcc, finding.by_us);
    return 0;
}
