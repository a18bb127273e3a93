/* What an unw_cursor_t holds. It is plain data, so that clients may copy it and drop it. */
#pragma once
#include "compat/client/client.h"
#include "compat/exports.h"
#include "local/step.h"

enum cursor_kind {
    CURSOR_LOCAL,
    CURSOR_ITERATING, /* local, with the client's own list of modules to consult */
    CURSOR_CLIENT,    /* through the accessors */
    CURSOR_SPENT = 4, /* added to one of those after the last frame */
};

/* get_proc_name, or get_elf_filename. */
typedef int cursor_name_fn(unw_addr_space_t space, unw_word_t ip, char *text, size_t size,
                           unw_word_t *offset, void *arg);

struct cursor {
    struct walk walk;
    uint8_t kind;
    struct unw_addr_space *space;
    void *arg;            /* for the local space, the context */
    cursor_name_fn *name; /* a quicker get_proc_name than the accessors', or null */
    /* The call that the frame was making when unw_set_reg sent it elsewhere; valid at that sp. */
    struct {
        uint64_t site, sp;
    } diverted;
    struct deferred deferred;
};

_Static_assert(sizeof(struct cursor) <= sizeof(unw_cursor_t), "a cursor fits its opaque type");
_Static_assert(_Alignof(struct cursor) <= _Alignof(unw_cursor_t), "and is aligned no more");

/* For starting it, and for its pc, sp and flags alone. */
static inline struct cursor *cursor_unsettled(unw_cursor_t *opaque)
{
    return (struct cursor *)opaque;
}

static inline struct cursor *cursor_of(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_unsettled(opaque);
    deferred_settle(&cursor->walk, &cursor->deferred);
    return cursor;
}

/* The walk's register for libunwind's number of a general one, or REGISTERS_MAX. */
static inline unsigned cursor_column(unw_regnum_t reg)
{
    if (reg == UNW_REG_IP)
        return HOST->pc;
    return (unsigned)reg <= HOST->pc ? (unsigned)reg : REGISTERS_MAX;
}

/* Starts at an exact pc, in a space with accessors. */
void usp_cursor_start(struct cursor *cursor, unw_addr_space_t space, void *arg,
                      const struct walk_ops *ops, uint64_t pc, uint64_t sp);

/* Makes the walk usable, until client_end. */
static inline struct walk *cursor_enter(struct cursor *cursor, struct client *client)
{
    client_begin(client, cursor->space, cursor->arg);
    if (cursor->kind & CURSOR_CLIENT)
        cursor->walk.space = client;
    return &cursor->walk;
}

static inline bool cursor_is_first(const struct cursor *cursor)
{
    return cursor->walk.homes[HOST->pc] - HOME_ORIGIN == HOST->pc;
}

/* Whether the frame was reached through a signal frame. */
static inline bool cursor_is_interrupted(const struct cursor *cursor)
{
    return cursor->walk.flags & UNSPOOL_FRAME_EXACT && !cursor_is_first(cursor);
}

/* unw_step's result for a step that ended so. `error` is the accessors', or 0. */
int usp_cursor_stepped(struct cursor *cursor, enum unspool_end end, int error);

/* As unw_get_reg, for a register of the walk. */
int usp_cursor_reg(struct cursor *cursor, unsigned reg, uint64_t *value);

/* Every register, as the frame would have them if it were resumed. */
int usp_cursor_resumed_regs(struct cursor *cursor, uint64_t values[REGISTERS_MAX]);

/* The FDE at `address` in the cursor's space. It lasts until client_end. */
enum unspool_end usp_cursor_describe(struct cursor *cursor, struct client *client, uint64_t address,
                                     struct code_info *info);
