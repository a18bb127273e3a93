/* Replaces the allocator's entry points, to count the calls made while `is_watching`. */
#pragma once
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

static volatile bool is_watching;
static volatile int allocations;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

/* NOLINTBEGIN(misc-definitions-in-headers): one file of a fixture includes this. */
void *malloc(size_t size)
{
    allocations += is_watching;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations += is_watching;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    allocations += is_watching;
    return __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    allocations += is_watching;
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
    *result = aligned_alloc(alignment, size);
    return *result ? 0 : ENOMEM;
}
/* NOLINTEND(misc-definitions-in-headers) */
