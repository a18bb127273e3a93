/* Raw system calls: they leave errno alone, are no cancellation points, and cannot be interposed
 * by the very tracer that called us. Errors come back as negated errno values. */
#pragma once
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/host.h"

static inline uint64_t page_down(uint64_t address)
{
    return address & -(uint64_t)PAGE_BYTES;
}

/* `unit` is a power of two. */
static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & -unit;
}

static inline uint64_t page_up(uint64_t address)
{
    return round_up(address, PAGE_BYTES);
}

static inline int sys_getpid(void)
{
    return (int)sys_call(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

static inline int sys_gettid(void)
{
    return (int)sys_call(SYS_gettid, 0, 0, 0, 0, 0, 0);
}

/* O_NONBLOCK: a path may have come to name a FIFO. */
static inline int sys_open(const char *path)
{
    return (int)sys_call(SYS_openat, AT_FDCWD, (long)path,
                         O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0, 0, 0);
}

static inline long sys_pread(int fd, void *buffer, size_t size, uint64_t offset)
{
    return sys_call(SYS_pread64, fd, (long)buffer, (long)size, (long)offset, 0, 0);
}

static inline void sys_close(int fd)
{
    sys_call(SYS_close, fd, 0, 0, 0, 0, 0);
}

/* -DUNSPOOL_RACE_CHECK is for a build with ThreadSanitizer, which must see memory change hands. */
static inline void *sys_map_with(size_t size, int flags)
{
#ifdef UNSPOOL_RACE_CHECK
    long address =
        (long)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
#else
    long address = sys_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
#endif
    return address < 0 ? NULL : (void *)address;
}

/* Zeroed memory, or null. */
static inline void *sys_map(size_t size)
{
    return sys_map_with(size, MAP_NORESERVE);
}

/* Zeroed memory that will all be touched, or null: one call is cheaper than a fault a page. */
static inline void *sys_map_filled(size_t size)
{
    return sys_map_with(size, MAP_POPULATE);
}

static inline void sys_unmap(void *address, size_t size)
{
#ifdef UNSPOOL_RACE_CHECK
    munmap(address, size);
#else
    sys_call(SYS_munmap, (long)address, (long)size, 0, 0, 0, 0);
#endif
}
