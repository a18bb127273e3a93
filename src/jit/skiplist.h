/* Skip lists that one writer changes while any thread or signal handler reads them. Memory is
 * reused but never unmapped, so the writer need not wait for readers: a reader that was overtaken
 * reads stale bytes, sees that a ticket has changed, and starts again. Tickets, keys and links are
 * sequentially consistent, so a reader that finds a node sees all that was stored before its link.
 */
#pragma once
#include <stdatomic.h>

#include "dwarf/fde.h"

enum { JIT_LEVELS = 11 }; /* each holds a quarter of the nodes below it */

/* An FDE followed by its CIE, and where they were copied from. */
struct jit_copy {
    uint8_t *bytes;
    uint32_t fde_size, cie_size;
    uint64_t fde_address, cie_address;
    uint64_t text_base, data_base;
};

/* A list's head is a node too, with any ticket but 0. */
struct jit_node {
    _Atomic uint64_t ticket; /* serial << 32 | number while in a list, and otherwise 0 */
    _Atomic uint64_t key;
    _Atomic uint32_t next[JIT_LEVELS]; /* node numbers; 0 ends a level */
    uint32_t number, serial;
    uint32_t count; /* a function's registrations, or a registration's functions */
    union {
        struct { /* a function, keyed by its start */
            uint64_t end;
            struct jit_copy copy;
        };
        uint64_t *tickets; /* a registration, keyed by its name */
    };
};

/* For anybody. What is read from a node counts only if it still has that ticket afterwards. */

/* The node with that ticket, or null. */
struct jit_node *usp_skiplist_node(uint64_t ticket);

/* The last node whose key is at most `key`, or null. */
struct jit_node *usp_skiplist_floor(struct jit_node *head, uint64_t key, uint64_t *ticket);

/* For the writer. Allocations give null when memory cannot be had. */

struct jit_node *usp_skiplist_new(void);
void usp_skiplist_delete(struct jit_node *node);

/* The next node in its list, or null. */
struct jit_node *usp_skiplist_next(const struct jit_node *node);

/* A node goes after one that has the same key, which must then be the first to be unlinked. */
void usp_skiplist_link(struct jit_node *head, struct jit_node *node);
void usp_skiplist_unlink(struct jit_node *head, struct jit_node *node);

void *usp_skiplist_alloc(size_t size);
void usp_skiplist_free(void *block, size_t size);
