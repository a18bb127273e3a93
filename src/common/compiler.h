/* Branch hints and function attributes. */
#pragma once
#include <stdint.h>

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
/* A sampler pays for each page of code. So the entry points of a trace lie together, and beside
 * them the functions that a cache miss runs, which can then be prefetched as one. */
#define TRACE_PATH __attribute__((section("unspool_entry")))
#define MISS_PATH __attribute__((section("unspool_miss")))
#define EXPORT __attribute__((visibility("default")))
/* On a declaration of data, this spares a load from the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* condition ? a : b, as a conditional move: the compilers would often make it a branch. */
static ALWAYS_INLINE uint64_t choose(uint64_t condition, uint64_t a, uint64_t b)
{
    __asm__("test %1, %1; cmovnz %2, %0" : "+r"(b) : "r"(condition), "r"(a) : "cc");
    return b;
}

/* Initial-exec: any other model may call malloc at a thread's first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* The address of the thread's control block. No two live threads share it. */
static inline uint64_t thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
