/* What common/host.h provides, on x86_64. */
#pragma once
#include <cpuid.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/compiler.h"

enum { HOST_CODE_ALIGNMENT = 1, HOST_SAVED_REGISTERS = 6, HOST_SAVED_VECTORS = 0 };

#define HOST_IS_LINKED 0
#define HOST_HAS_TAGS 0
#define HOST_BLOCK_IS_BELOW 0

static inline size_t host_page_bytes(void)
{
    return 4096;
}

static inline uint64_t host_code_mask(void)
{
    return UINT64_MAX;
}

static inline uint64_t host_untagged(uint64_t address)
{
    return address;
}

static inline uint64_t host_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* condition ? a : b, as a conditional move: the compilers would often make it a branch. */
static ALWAYS_INLINE uint64_t choose(uint64_t condition, uint64_t a, uint64_t b)
{
    __asm__("test %1, %1; cmovnz %2, %0" : "+r"(b) : "r"(condition), "r"(a) : "cc");
    return b;
}

/* The address of the thread's control block. No two live threads share it. */
static inline uint64_t thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* A load and a copy that no sanitizer checks against its own idea of what may be read. */
static ALWAYS_INLINE uint64_t load_unseen(uint64_t address)
{
    uint64_t word;
    __asm__ volatile("movq (%1), %0" : "=r"(word) : "r"(address) : "memory");
    return word;
}

static inline void copy_unseen(void *buffer, uint64_t address, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(buffer), "+S"(address), "+c"(size) : : "memory");
}

/* Replaces two words, aligned to their total size, if both are as expected. Sequentially
 * consistent. */
static inline bool swap_pair(void *pair, uint64_t first, uint64_t second, uint64_t new_first,
                             uint64_t new_second)
{
    bool is_swapped;
    __asm__ volatile("lock cmpxchg16b (%3); setz %0"
                     : "=q"(is_swapped), "+a"(first), "+d"(second)
                     : "r"(pair), "b"(new_first), "c"(new_second)
                     : "cc", "memory");
    return is_swapped;
}

/* Protection keys. A thread's rights have two bits for each: no access, and no writing. */
static inline bool host_has_keys(void)
{
    enum { FEATURES_LEAF = 7, ENABLED_BY_KERNEL = 1 << 4 };
    unsigned a, b, c, d;
    return __get_cpuid_count(FEATURES_LEAF, 0, &a, &b, &c, &d) && c & ENABLED_BY_KERNEL;
}

static inline uint64_t key_rights(void)
{
    uint32_t rights;
    __asm__ volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
    return rights;
}

static inline void set_key_rights(uint64_t rights)
{
    __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

/* The same rights to write, and the right to read everything. */
static inline uint64_t key_rights_to_read(uint64_t rights)
{
    enum { NO_ACCESS = 0x55555555 };
    return (rights & ~NO_ACCESS) | (rights & NO_ACCESS) << 1;
}

/* valgrind takes these instructions for a request. Without it they do nothing, and the answer is 0.
 */
static inline long ask_valgrind(long request, long argument)
{
    volatile long words[6] = {request, argument};
    long answer = 0;
    __asm__ volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi\n"
                     "xchg %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(words)
                     : "cc", "memory");
    return answer;
}
