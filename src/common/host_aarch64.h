/* What common/host.h provides, on aarch64. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>

#include "common/compiler.h"

enum { HOST_CODE_ALIGNMENT = 4, HOST_SAVED_REGISTERS = 19, HOST_SAVED_VECTORS = 8 };

#define HOST_IS_LINKED 1
#define HOST_HAS_TAGS 1
#define HOST_BLOCK_IS_BELOW 1

static inline size_t host_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

/* xpaclri clears the bits that hold a signature here, and does nothing on older processors. */
static ALWAYS_INLINE uint64_t host_code_mask(void)
{
    uint64_t mask;
    __asm__("mov x30, #0x7fffffffffffff; hint #7; mov %0, x30" : "=r"(mask) : : "x30");
    return mask;
}

static inline uint64_t host_untagged(uint64_t address)
{
    return address & UINT64_MAX >> 8;
}

static inline uint64_t host_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* condition ? a : b, as a conditional select: the compilers would often make it a branch. */
static ALWAYS_INLINE uint64_t choose(uint64_t condition, uint64_t a, uint64_t b)
{
    __asm__("cmp %1, #0; csel %0, %2, %0, ne" : "+r"(b) : "r"(condition), "r"(a) : "cc");
    return b;
}

/* The address of the thread's control block. No two live threads share it. */
static inline uint64_t thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* A load and a copy that no sanitizer checks against its own idea of what may be read. */
static ALWAYS_INLINE uint64_t load_unseen(uint64_t address)
{
    uint64_t word;
    __asm__ volatile("ldr %0, [%1]" : "=r"(word) : "r"(address) : "memory");
    return word;
}

static inline void copy_unseen(void *buffer, uint64_t address, size_t size)
{
    __asm__ volatile("0: cmp %2, #8; b.lo 1f\n"
                     "   ldr x9, [%1], #8; str x9, [%0], #8; sub %2, %2, #8; b 0b\n"
                     "1: cbz %2, 2f\n"
                     "   ldrb w9, [%1], #1; strb w9, [%0], #1; sub %2, %2, #1; b 1b\n"
                     "2:"
                     : "+r"(buffer), "+r"(address), "+r"(size)
                     :
                     : "x9", "cc", "memory");
}

/* Replaces two words, aligned to their total size, if both are as expected. Sequentially
 * consistent. A pair that was read in halves may fail to match, but is never replaced. */
static inline bool swap_pair(void *pair, uint64_t first, uint64_t second, uint64_t new_first,
                             uint64_t new_second)
{
    uint64_t found_first, found_second;
    uint32_t is_lost;
    __asm__ volatile("0: ldaxp %0, %1, [%3]\n"
                     "   cmp %0, %4; ccmp %1, %5, #0, eq; b.ne 1f\n"
                     "   stlxp %w2, %6, %7, [%3]; cbnz %w2, 0b\n"
                     "1: dmb ish"
                     : "=&r"(found_first), "=&r"(found_second), "=&r"(is_lost)
                     : "r"(pair), "r"(first), "r"(second), "r"(new_first), "r"(new_second)
                     : "cc", "memory");
    return found_first == first && found_second == second;
}

/* Memory tags bar a thread from sound memory as protection keys do, and it can lift their checks
 * by itself: PSTATE.TCO, which is named by number for older assemblers. */
static inline bool host_has_keys(void)
{
    enum { HAS_MEMORY_TAGS = 1 << 18 };
    return getauxval(AT_HWCAP2) & HAS_MEMORY_TAGS;
}

enum { TAGS_UNCHECKED = 1 << 25, RIGHTS_ARE_KNOWN = 1 };

static inline uint64_t key_rights(void)
{
    uint64_t rights;
    __asm__ volatile("mrs %0, s3_3_c4_c2_7" : "=r"(rights));
    return rights | RIGHTS_ARE_KNOWN;
}

static inline void set_key_rights(uint64_t rights)
{
    __asm__ volatile("msr s3_3_c4_c2_7, %0" : : "r"(rights & TAGS_UNCHECKED) : "memory");
}

static inline uint64_t key_rights_to_read(uint64_t rights)
{
    return rights | TAGS_UNCHECKED;
}

/* valgrind takes these instructions for a request. Without it they do nothing, and the answer is 0.
 */
static inline long ask_valgrind(long request, long argument)
{
    volatile long words[6] = {request, argument};
    register long answer __asm__("x3") = 0;
    register volatile long *asked __asm__("x4") = words;
    __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61\n"
                     "orr x10, x10, x10"
                     : "+r"(answer)
                     : "r"(asked)
                     : "cc", "memory");
    return answer;
}
