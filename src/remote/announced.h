/* What is known of the code that a process has announced to debuggers. Copies of a space share it,
 * and jit_list.h fills it in, under LOCK_ANNOUNCED. */
#pragma once
#include "remote/area.h"
#include "remote/mappings.h"

/* Each copy of a compiler in the process has its own. */
enum { DESCRIPTORS_MAX = 16 };

/* One section of code. */
struct announced_code {
    struct mapping mapping; /* first, for its start; it has a module only once `is_bound` */
    atomic_bool is_bound;
    uint32_t age; /* its place in the lists, which have the newest first */
    uint64_t descriptor, entry, object, size, hash;
};

struct announced {
    atomic_uint users;
    atomic_bool is_read;
    uint64_t descriptors[DESCRIPTORS_MAX];
    size_t descriptor_count;
    uint64_t last_change;
    struct announced_code *ranges; /* in order, and apart */
    size_t range_count, range_capacity;
    size_t code_count;
    uint64_t code[]; /* an address in each mapping that may show a module's code */
};

/* With nothing read yet, and one user; null if there is no memory. */
struct announced *usp_announced_new(const struct area *areas, size_t count);
struct announced *usp_announced_renew(const struct announced *old);

/* Both accept null. */
void usp_announced_retain(struct announced *announced);
void usp_announced_release(struct announced *announced);
