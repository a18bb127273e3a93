/* What stack ids remember of code that can be unloaded: enough to find its file, and to tell it
 * from any other code that comes to its address. Safe anywhere. */
#pragma once
#include "elf/note.h"
#include "ids/store.h"
#include "image/file.h"

/* Where an address lies: in a permanent module, in none, or else in a stored struct segment. */
typedef stored_t segment_t;
enum { SEGMENT_PERMANENT, SEGMENT_NONE };

/* A segment of a module. Reloading the same file at the same address gives the same one. */
struct segment {
    uint64_t start, size, file_offset, bias;
    uint64_t key;             /* of its module */
    _Atomic uint64_t seen_in; /* the latest state of the loader in which it was found loaded */
    stored_t next;
    struct build_id build_id;
    struct file_stamp stamp; /* of its file, if it has no build-id; zeros if that was gone */
    uint64_t inode;          /* of its mapping, likewise; 0 without /proc */
    struct unspool_space *_Atomic space; /* in which it is named, once that has been asked for */
    char path[];
};

/* A segment, with its addresses. */
struct located {
    uint64_t start, size;
    segment_t segment;
};

/* The segment at an address, in code that cannot be unloaded meanwhile. `state` is loader_state().
 * Returns 0, or the error of a segment that could not be noted. */
int usp_segment_at(uint64_t address, uint64_t state, struct located *found);

/* Null for the two that are not in the store. */
static inline struct segment *segment_of(segment_t which)
{
    return which > SEGMENT_NONE ? store_at(which) : NULL;
}

/* Nothing may be unloaded during this call. */
bool usp_segment_is_loaded(const struct segment *segment);
