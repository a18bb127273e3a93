#include "compat/client/client.h"

enum { RECORD_BYTES_MAX = 16 << 20 };

/* 0 if the word must not be remembered. */
static uint64_t word_key(const struct client *client, uint64_t address)
{
    enum { ADDRESS_BITS = 48 };
    bool is_kept = client->owner != 0 && client->owner != OWNER_NONE && !(address >> ADDRESS_BITS);
    return is_kept ? (address | (uint64_t)client->owner << ADDRESS_BITS) / 8 : 0;
}

static bool aligned_word(struct client *client, uint64_t address, uint64_t *word)
{
    if (address == client->last_word.address) {
        *word = client->last_word.value;
        return true;
    }
    uint64_t key = word_key(client, address),
             generation = wordmap_generation(&client->space->words);
    if (!key || !usp_wordmap_find(&client->space->words, key, word)) {
        if (!client_word(client, address, word))
            return false;
        if (key)
            usp_wordmap_put(&client->space->words, generation, key, *word);
    }
    client->last_word.address = address;
    client->last_word.value = *word;
    return true;
}

size_t usp_client_copy(struct client *client, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint64_t word, skip = (address + done) & 7;
        if (!aligned_word(client, address + done - skip, &word))
            break;
        size_t part = MIN(sizeof word - skip, size - done);
        memcpy((uint8_t *)buffer + done, (uint8_t *)&word + skip, part);
        done += part;
    }
    return done;
}

void usp_client_flush(struct unw_addr_space *space)
{
    space->flushes++;
    struct witness *witness = &space->witnesses[1];
    /* The witnesses go first, so that no record outlives the meaning of its owner's number. */
    for (; witness < space->witnesses + SHAPE_OWNERS && witness->address; witness++)
        swap_pair(witness, witness->address, witness->value, 0, 0);
    usp_wordmap_clear(&space->shapes);
    usp_wordmap_clear(&space->words);
}

/* An entry is taken and filled in one step, so nobody sees it half made. */
static unsigned find_owner(struct unw_addr_space *space, uint64_t address, uint64_t value)
{
    for (unsigned owner = 1; owner < SHAPE_OWNERS; owner++) {
        struct witness *witness = &space->witnesses[owner];
        if (!witness->address)
            swap_pair(witness, 0, 0, address, value);
        if (witness->address == address && witness->value == value)
            return owner;
    }
    usp_client_flush(space);
    return OWNER_NONE;
}

void usp_client_choose_owner(struct client *client, uint64_t address)
{
    client->owner = OWNER_NONE;
    if (!client->space->is_caching)
        return;
    uint64_t value;
    address &= -(uint64_t)sizeof value;
    client->owner = address && client_word(client, address, &value)
                        ? find_owner(client->space, address, value)
                        : 0;
    client->error = 0;
}

bool usp_client_confirm_owner(struct client *client, unsigned owner)
{
    const struct witness *witness = &client->space->witnesses[owner];
    uint64_t address = witness->address, value;
    bool holds = address && client_word(client, address, &value) && value == witness->value;
    client->error = 0;
    return holds;
}

/* Room for `size` bytes in place of what the client held; null if there is no memory. */
static uint8_t *make_room(struct client *client, size_t size)
{
    if (size <= sizeof client->records)
        return client->records;
    if (size > client->overflow.size) {
        client_end(client);
        if (usp_pages_new(&client->overflow, size)) {
            client->error = -UNW_ENOMEM;
            return NULL;
        }
    }
    return client->overflow.data;
}

/* The start of a record, which tells its size. */
struct head {
    uint8_t bytes[DWARF_HEAD_MAX];
    struct span span;
    struct dwarf_record record;
};

static enum unspool_end fetch_head(struct client *client, uint64_t address, unsigned kind,
                                   struct head *head)
{
    static const struct dwarf_section eh_frame;
    enum { SHORT_HEAD = 8 }; /* all of it, unless the length has 64 bits */
    head->span = (struct span){head->bytes, SHORT_HEAD, address};
    if (usp_client_copy(client, address, head->bytes, SHORT_HEAD) != SHORT_HEAD)
        return UNSPOOL_END_UNREADABLE;
    if (!memcmp(head->bytes, "\xff\xff\xff\xff", 4))
        head->span.size = usp_client_copy(client, address, head->bytes, sizeof head->bytes);
    if (!usp_dwarf_record(&eh_frame, head->span, &head->record) || head->record.kind != kind ||
        head->record.size > RECORD_BYTES_MAX)
        return UNSPOOL_END_BAD_INFO;
    head->span.size = MIN(head->span.size, head->record.size);
    return END_NONE;
}

/* Empty if the rest cannot be read. */
static struct span fetch_record(struct client *client, const struct head *head, uint8_t *room)
{
    size_t have = head->span.size, rest = head->record.size - have;
    memcpy(room, head->bytes, have);
    bool is_whole = usp_client_copy(client, head->span.address + have, room + have, rest) == rest;
    return (struct span){room, is_whole ? head->record.size : 0, head->span.address};
}

enum unspool_end usp_client_fetch_fde(struct client *client, uint64_t address, uint64_t gp,
                                      struct dwarf_fde *fde)
{
    struct head fde_head, cie_head;
    enum unspool_end end = fetch_head(client, address, DWARF_FDE, &fde_head);
    if (!end)
        end = fetch_head(client, fde_head.record.cie_address, DWARF_CIE, &cie_head);
    if (end)
        return end;
    uint8_t *room = make_room(client, fde_head.record.size + cie_head.record.size);
    if (!room)
        return UNSPOOL_END_UNREADABLE;
    struct span cie_bytes = fetch_record(client, &cie_head, room);
    struct span fde_bytes = fetch_record(client, &fde_head, room + cie_head.record.size);
    if (!cie_bytes.size || !fde_bytes.size)
        return UNSPOOL_END_UNREADABLE;
    struct dwarf_section section = {.bases.data = gp};
    return usp_dwarf_fde_parse(&section, fde_bytes, cie_bytes, fde) ? END_NONE
                                                                    : UNSPOOL_END_BAD_INFO;
}

static void move_record(struct span *record, struct span *program, uint8_t *room)
{
    memcpy(room, record->data, record->size);
    record->data = room;
    if (program->size)
        program->data = room + (program->address - record->address);
}

enum unspool_end usp_client_keep_fde(struct client *client, struct dwarf_fde *fde)
{
    uint8_t *room = make_room(client, fde->fde_record.size + fde->cie_record.size);
    if (!room)
        return UNSPOOL_END_UNREADABLE;
    move_record(&fde->cie_record, &fde->cie_program, room);
    move_record(&fde->fde_record, &fde->program, room + fde->cie_record.size);
    return END_NONE;
}
