/* A second opinion: the stack as libgcc's unwinder sees it. */
#pragma once
#include <dlfcn.h>
#include <stdlib.h>
#include <unwind.h>

/* libgcc's own _Unwind_Backtrace: under that name, the drop-in takes its place. */
static _Unwind_Reason_Code (*libgcc_unwind)(_Unwind_Trace_Fn visit, void *arg);

__attribute__((constructor)) static void libgcc_open(void)
{
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!libgcc || !(*(void **)&libgcc_unwind = dlsym(libgcc, "_Unwind_Backtrace")))
        abort();
}

struct libgcc_buffer {
    void **ips;
    int count, max;
};

static inline _Unwind_Reason_Code libgcc_note(struct _Unwind_Context *context, void *arg)
{
    struct libgcc_buffer *buffer = (struct libgcc_buffer *)arg;
    void *ip = (void *)_Unwind_GetIP(context);
    if (!ip || buffer->count == buffer->max)
        return _URC_END_OF_STACK;
    if (buffer->count++ >= 0)
        buffer->ips[buffer->count - 1] = ip;
    return _URC_NO_REASON;
}

/* As backtrace(3), which the drop-in replaces. */
static __attribute__((noinline, unused)) int libgcc_backtrace(void **ips, int max)
{
    struct libgcc_buffer buffer = {ips, -1, max};
    libgcc_unwind(libgcc_note, &buffer);
    return buffer.count;
}
