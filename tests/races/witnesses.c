/* Two threads choose witnesses in one libunwind address space. Each number must stand for the word
 * that it was given for, even if the entries from before a flush said otherwise. */
#define NATIVE_ONLY /* or the calls would be those of the local-only interface */
#include "compat/client/accessors.h"
#include "compat/client/dyn_info.h"
#include "local/host.h"
#include "races.h"

enum { OURS = 0x1000, THEIRS = 0x2000, TABLE = 0x3000 };

static unw_addr_space_t space;
static unsigned their_owner;
static uint64_t version; /* of the word at TABLE */
static int questions;
static bool flushes_meanwhile;

static int access_mem(unw_addr_space_t unused, unw_word_t address, unw_word_t *word, int write,
                      void *asked)
{
    (void)unused, (void)write;
    *word = address == TABLE ? version : ~address;
    *(uint64_t *)asked = address;
    if (address == TABLE && flushes_meanwhile) {
        version++;
        unw_flush_cache(space, 0, 0);
    }
    return 0;
}

/* Answers as a search of a table that has no FDE there. */
static int find_proc_info(unw_addr_space_t unused, unw_word_t address, unw_proc_info_t *answer,
                          int needs_info, void *asked)
{
    (void)unused, (void)address, (void)needs_info, (void)asked;
    questions++;
    answer->unwind_info_size = ANSWER_FDE;
    if (flushes_meanwhile)
        unw_flush_cache(space, 0, 0);
    return -UNW_ENOINFO;
}

static void start(void)
{
    space = unw_create_addr_space(
        &(unw_accessors_t){.access_mem = access_mem, .find_proc_info = find_proc_info}, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
}

static unsigned choose_owner(uint64_t address)
{
    struct client client;
    uint64_t asked;
    client_begin(&client, space, &asked);
    usp_client_choose_owner(&client, address);
    return client.owner;
}

static bool stands_for(unsigned owner, uint64_t address)
{
    struct client client;
    uint64_t asked = 0;
    client_begin(&client, space, &asked);
    return usp_client_confirm_owner(&client, owner) && asked == address;
}

static void choose_theirs(void)
{
    their_owner = choose_owner(THEIRS);
}

static bool choosing(void)
{
    start();
    choose_owner(THEIRS);
    unw_flush_cache(space, 0, 0);
    volatile unsigned owner = 0;
    INTERLEAVED(owner = choose_owner(OURS));
    return stands_for(owner, OURS) &&
           (!interleaving.was_intruded || stands_for(their_owner, THEIRS));
}

static uint64_t read_table(uint64_t witness)
{
    struct client client;
    uint64_t asked, word = 0;
    client_begin(&client, space, &asked);
    usp_client_choose_owner(&client, witness);
    usp_client_copy(&client, TABLE, &word, sizeof word);
    return word;
}

static void read_theirs(void)
{
    read_table(THEIRS);
}

/* Another module then has the table's address, and may get the same number. */
static bool flushing(void)
{
    start();
    read_theirs();
    INTERLEAVED(unw_flush_cache(space, 0, 0));
    version++;
    return read_table(OURS) == version;
}

static bool forgets_a_word_under_a_flush(void)
{
    start();
    flushes_meanwhile = true;
    read_table(OURS);
    flushes_meanwhile = false;
    return read_table(OURS) == version;
}

/* Whether the client had to be asked. */
static bool asks_for_shape(void)
{
    struct client client;
    struct walk walk;
    uint64_t asked;
    int before = questions;
    client_begin(&client, space, &asked);
    usp_walk_start(&walk, HOST, &usp_accessors_ops, OURS, 0, false);
    walk.space = &client;
    usp_accessors_ops.shape(&walk, OURS, false);
    return questions != before;
}

static bool forgets_a_shape_under_a_flush(void)
{
    start();
    flushes_meanwhile = true;
    asks_for_shape();
    flushes_meanwhile = false;
    return asks_for_shape() && !asks_for_shape();
}

int main(void)
{
    bool is_right = interleave("a choice, against another", choosing, choose_theirs);
    is_right &= interleave("a flush, against a read", flushing, read_theirs);
    must(forgets_a_word_under_a_flush());
    must(forgets_a_shape_under_a_flush());
    return !is_right;
}
