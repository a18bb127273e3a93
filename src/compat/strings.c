/* Names of registers and errors. */
#include "compat/exports.h"

const char *unw_regname(unw_regnum_t reg)
{
#if defined(__x86_64__)
    static const char names[][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI", "RBP", "RSP", "R8",
                                    "R9",  "R10", "R11", "R12", "R13", "R14", "R15", "RIP"};
#elif defined(__aarch64__)
    static const char names[][5] = {"x0",  "x1",
                                    "x2",  "x3",
                                    "x4",  "x5",
                                    "x6",  "x7",
                                    "x8",  "x9",
                                    "x10", "x11",
                                    "x12", "x13",
                                    "x14", "x15",
                                    "x16", "x17",
                                    "x18", "x19",
                                    "x20", "x21",
                                    "x22", "x23",
                                    "x24", "x25",
                                    "x26", "x27",
                                    "x28", "fp",
                                    "lr",  "sp",
                                    "pc",  [UNW_AARCH64_V0] = "v0",
                                    "v1",  "v2",
                                    "v3",  "v4",
                                    "v5",  "v6",
                                    "v7",  "v8",
                                    "v9",  "v10",
                                    "v11", "v12",
                                    "v13", "v14",
                                    "v15", "v16",
                                    "v17", "v18",
                                    "v19", "v20",
                                    "v21", "v22",
                                    "v23", "v24",
                                    "v25", "v26",
                                    "v27", "v28",
                                    "v29", "v30",
                                    "v31", "fpsr",
                                    "fpcr"};
#endif
    return (unsigned)reg < COUNT_OF(names) && *names[reg] ? names[reg] : "???";
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(regname));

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
EXPORT_FORWARDED(UNW_ARCH_OBJ(strerror));
