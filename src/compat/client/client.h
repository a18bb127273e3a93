/* A libunwind address space, and reading its memory through the client's accessors. Nothing here
 * locks or calls malloc.
 *
 * Clients change their mappings without saying so. Whatever is cached therefore belongs to a
 * witness: a word of its module, with the value that it had. Each walk reads that word once more
 * before it believes anything that the witness owns. */
#pragma once
#include <unspool/libunwind.h>

#include "common/pages.h"
#include "walk/walk.h"

struct witness {
    _Alignas(16) _Atomic uint64_t address; /* both are 0 in a free entry */
    _Atomic uint64_t value;
};

struct unw_addr_space {
    unw_accessors_t accessors;
    _Atomic bool is_caching;
    _Atomic uint32_t flushes;  /* for accessors that keep a list of modules */
    struct witness *witnesses; /* SHAPE_OWNERS of them; owner 0 is never checked */
    struct wordmap shapes;
    struct wordmap words;          /* of unwind tables */
    _Atomic(struct shelf *) shelf; /* made when the ptrace accessors first need it */
};

/* One call of the interface. It lives on that call's stack, and is the walk's `space` meanwhile. */
struct client {
    struct unw_addr_space *space;
    void *arg;
    int error;      /* an accessor's last negative result */
    unsigned owner; /* of the tables being read, or OWNER_NONE */
    struct {
        uint64_t address, value;
    } last_word;
    /* The FDE last fetched and its CIE are in one of these. */
    struct pages overflow;
    uint8_t records[768];
};

/* What was learned must not be cached. */
enum { OWNER_NONE = SHAPE_OWNERS };

static inline void client_begin(struct client *client, struct unw_addr_space *space, void *arg)
{
    client->space = space;
    client->arg = arg;
    client->error = 0;
    client->owner = OWNER_NONE;
    client->last_word.address = 1;
    client->overflow = (struct pages){0};
}

static inline void client_end(struct client *client)
{
    if (unlikely(client->overflow.size))
        pages_free(&client->overflow);
}

/* One call of access_mem. perf fails with 1 and stores 0, which libunwind mistakes for success. */
static inline bool client_word(struct client *client, uint64_t address, uint64_t *word)
{
    struct unw_addr_space *space = client->space;
    *word = 0;
    int result = space->accessors.access_mem(space, address, word, 0, client->arg);
    if (likely(!result))
        return true;
    client->error = MIN(result, 0);
    return result > 0 && *word;
}

/* Copies as many leading bytes as it can, by aligned words, and returns how many. The words are
 * remembered for the client's owner. */
size_t usp_client_copy(struct client *client, uint64_t address, void *buffer, size_t size);

/* Makes the word that holds `address` the witness of what the client reads next. Memory that the
 * client does not serve gives owner 0. */
void usp_client_choose_owner(struct client *client, uint64_t address);

/* Whether that witness still has its value. */
bool usp_client_confirm_owner(struct client *client, unsigned owner);

/* Fetches and parses an FDE, which lasts until the next one or client_end. */
enum unspool_end usp_client_fetch_fde(struct client *client, uint64_t address, uint64_t gp,
                                      struct dwarf_fde *fde);

/* Moves an FDE's bytes to the client, where they last as long. */
enum unspool_end usp_client_keep_fde(struct client *client, struct dwarf_fde *fde);

void usp_client_flush(struct unw_addr_space *space);
