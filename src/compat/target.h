/* What the _UPT_ and _UCD_ accessors have in common: a process whose modules we can list ourselves.
 * A cursor on such accessors takes its shapes from those modules and reads the stack in bulk. */
#pragma once
#include "common/sys.h"
#include "compat/client/dyn_info.h"
#include "compat/exports.h"
#include "remote/space.h"

/* A visit is a walk, or one direct call of an accessor. A live process may have run between two
 * visits, so nothing that was read from it is believed in the next. */
struct target {
    struct finder finder; /* first, so that its calls find the rest */
    struct unspool_space *modules;
    int pid; /* 0 for a core, whose mappings never change */

    /* The address space of the last visit, and its count of flushes. Never dereferenced. */
    const struct unw_addr_space *space;
    uint32_t flushes;
    bool is_caching;
    enum { LIST_STALE, LIST_KEPT, LIST_FRESH } list; /* fresh: read in this visit */
    struct shelf *shelf;     /* of the first address space, which it may outlast; or null */
    bool is_borrowed;        /* the list is from the shelf, and so older than this target */
    bool are_strays_checked; /* in this visit */
    /* Mappings that this visit has found unchanged. */
    struct {
        uint64_t start, size;
    } checked[16];
    unsigned checked_count;

    bool owns_memory; /* the client has not replaced access_mem */
    struct span stack;
    uint8_t stack_bytes[4 * PAGE_BYTES];
};

/* False if there is no memory. */
bool usp_target_init(struct target *target, int pid);
void usp_target_release(struct target *target);

/* Starts a visit. `space` may be null. */
void usp_target_visit(struct target *target, struct unw_addr_space *space);

/* Copies as many leading bytes as it can, past the copy of the stack. */
size_t usp_target_read(const struct target *target, uint64_t address, void *buffer, size_t size);

/* The walk's `space` is a struct client, whose `arg` is the target. */
extern HIDDEN const struct walk_ops usp_target_ops;

/* get_proc_name within the current visit. */
int usp_target_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                    unw_word_t *offset, void *target);
