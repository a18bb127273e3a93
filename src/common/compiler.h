/* Branch hints and function attributes. */
#pragma once

/* -DUNSPOOL_NO_HINTS lets the benchmark measure what the hints give. */
#ifdef UNSPOOL_NO_HINTS
#define likely(x) (x)
#define unlikely(x) (x)
#else
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define EXPORT __attribute__((visibility("default")))
/* On a declaration of data, this spares a load from the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Initial-exec: any other model may call malloc at a thread's first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* The same value, which the compiler no longer knows to be so. */
#define hide(value)                          \
    __extension__({                          \
        __typeof__(value) hidden = (value);  \
        __asm__ volatile("" : "+r"(hidden)); \
        hidden;                              \
    })
