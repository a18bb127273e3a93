/* Names of registers and errors. */
#include "compat/exports.h"

const char *unw_regname(unw_regnum_t reg)
{
    static const char names[][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI", "RBP", "RSP", "R8",
                                    "R9",  "R10", "R11", "R12", "R13", "R14", "R15", "RIP"};
    return (unsigned)reg < COUNT_OF(names) ? names[reg] : "???";
}
EXPORT_FORWARDED(_Ux86_64_regname);

/* The texts are libunwind's, as logs are searched for them. */
const char *unw_strerror(int error)
{
    static const char *const texts[] = {
        [UNW_ESUCCESS] = "no error",
        [UNW_EUNSPEC] = "unspecified (general) error",
        [UNW_ENOMEM] = "out of memory",
        [UNW_EBADREG] = "bad register number",
        [UNW_EREADONLYREG] = "attempt to write read-only register",
        [UNW_ESTOPUNWIND] = "stop unwinding",
        [UNW_EINVALIDIP] = "invalid IP",
        [UNW_EBADFRAME] = "bad frame",
        [UNW_EINVAL] = "unsupported operation or bad value",
        [UNW_EBADVERSION] = "unwind info has unsupported version",
        [UNW_ENOINFO] = "no unwind info found",
    };
    unsigned number = -(unsigned)error;
    return number < COUNT_OF(texts) ? texts[number] : "invalid error code";
}
EXPORT_FORWARDED(_Ux86_64_strerror);
