/* Reading this process's memory at addresses that may be wild. Safe anywhere. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/hash.h"
#include "common/host.h"

/* Chooses how to probe. For a constructor; otherwise the first probe does it. */
void usp_checked_prepare(void);

/* Whether the page that holds `address` can be read now. One cheap system call. */
bool usp_checked_probe(uint64_t address);

/* Copies as many leading bytes as can be read, and returns how many. Makes system calls. */
size_t usp_checked_copy(void *buffer, uint64_t address, size_t size);

/* The same for memory that nobody unmaps meanwhile. It can also read execute-only code. */
size_t usp_checked_copy_steady(void *buffer, uint64_t address, size_t size);

/* A hash of as many leading bytes of such memory as can be read. */
uint64_t usp_checked_hash_steady(uint64_t address, size_t size);

/* 0 if the aligned word at `address` is `value`; -EAGAIN if it is not, -EFAULT if it cannot be
 * read, or a filter's error. One system call. */
int usp_checked_compare(uint64_t address, uint32_t value);

#if defined(__SANITIZE_ADDRESS__)
#define PEEK_IN_ASSEMBLY
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PEEK_IN_ASSEMBLY
#endif
#endif

/* Loads a word known to be readable. It may be misaligned, or in one of ASan's red zones. */
static ALWAYS_INLINE uint64_t peek(uint64_t address)
{
#ifdef PEEK_IN_ASSEMBLY
    return load_unseen(address);
#else
    typedef uint64_t __attribute__((aligned(1), may_alias)) any_word;
    return *(const any_word *)address;
#endif
}

/* Fewer than eight bytes leave the hash as it is. */
static inline uint64_t peek_hash(uint64_t hash, uint64_t address, uint64_t size)
{
    for (uint64_t at = 0; at + 8 <= size; at += 8)
        hash = hash_word(hash, peek(address + at));
    return size >= 8 ? hash_word(hash, peek(address + size - 8)) : hash;
}
