#include "jit/fdes.h"

#include <errno.h>

#include "common/checked.h"
#include "common/checkers.h"
#include "common/cold.h"
#include "common/lock.h"
#include "common/sys.h"
#include "jit/skiplist.h"

/* Initialised, so it shares the page that the loader has touched already. */
static struct jit_node functions = {.ticket = 1};
static struct jit_node registrations = {.ticket = 1};

HOT_DATA struct jit_changes usp_jit_changes;

static bool parse_copy(const struct jit_copy *copy, struct dwarf_fde *fde)
{
    struct dwarf_section section = {.bases = {.text = copy->text_base, .data = copy->data_base}};
    struct span fde_bytes = {copy->bytes, copy->fde_size, copy->fde_address};
    struct span cie_bytes = {copy->bytes + copy->fde_size, copy->cie_size, copy->cie_address};
    return usp_dwarf_fde_parse(&section, fde_bytes, cie_bytes, fde);
}

bool usp_jit_find(uint64_t address, struct dwarf_fde *fde, uint64_t *ticket)
{
    while (unlikely(functions.next[0])) {
        const struct jit_node *function = usp_skiplist_floor(&functions, address, ticket);
        if (!function)
            break;
        bool covers = address < function->end;
        struct jit_copy copy = function->copy;
        if (!usp_jit_is_current(*ticket))
            continue;
        bool found = covers && parse_copy(&copy, fde);
        if (usp_jit_is_current(*ticket))
            return found;
    }
    return false;
}

bool usp_jit_is_current(uint64_t ticket)
{
    return usp_skiplist_node(ticket);
}

/* The caller's FDEs, one after another: consecutive records, or those that a table lists. */
struct input {
    uint64_t next, end;  /* of the records, or of the table */
    uint64_t table_base; /* what the table's entries count from */
    bool is_table;
    struct dwarf_section section;
    struct {
        uint64_t start, end;
    } readable[3]; /* the pages last probed for the table, an FDE and a CIE */
};

enum area { AREA_TABLE, AREA_FDE, AREA_CIE };
enum { TABLE_ENTRY_BYTES = 8 };

/* As many of `size` bytes as can be read. */
static struct span fetch(struct input *input, enum area area, uint64_t address, uint64_t size)
{
    if (!address)
        return (struct span){0};
    uint64_t *start = &input->readable[area].start, *end = &input->readable[area].end;
    if (address < *start || address > *end)
        *start = *end = page_down(address);
    while ((*end <= address || *end - address < size) && usp_checked_probe(*end))
        *end += PAGE_BYTES;
    return (struct span){(const uint8_t *)address, *end > address ? MIN(size, *end - address) : 0,
                         address};
}

/* The record at `address`, which has `room` bytes at most. */
static int fetch_record(struct input *input, enum area area, uint64_t address, uint64_t room,
                        struct dwarf_record *record)
{
    struct span head = fetch(input, area, address, MIN(room, DWARF_HEAD_MAX));
    if (!head.size)
        return -EFAULT;
    if (!usp_dwarf_record(&input->section, head, record) || record->size > room ||
        record->size > INT32_MAX)
        return -EINVAL;
    return fetch(input, area, address, record->size).size == record->size ? 0 : -EFAULT;
}

/* Describes the next FDE in `copy`, but for its bytes. Returns 1, or 0 at the end, or an error. */
static int next_fde(struct input *input, struct jit_copy *copy)
{
    struct dwarf_record fde, cie;
    uint64_t address;
    do {
        if (input->next == input->end)
            return 0;
        address = input->next;
        uint64_t room = input->end - address;
        if (input->is_table) {
            struct reader entry = {.rest = fetch(input, AREA_TABLE, address, TABLE_ENTRY_BYTES)};
            reader_int(&entry, sizeof(int32_t));
            address = input->table_base + reader_int(&entry, sizeof(int32_t));
            room = UINT64_MAX;
            if (entry.failed)
                return -EFAULT;
        }
        int error = fetch_record(input, AREA_FDE, address, room, &fde);
        if (error < 0)
            return error;
        if (input->is_table && fde.kind != DWARF_FDE)
            return -EINVAL;
        if (fde.kind == DWARF_TERMINATOR)
            return 0;
        input->next += input->is_table ? TABLE_ENTRY_BYTES : fde.size;
    } while (fde.kind != DWARF_FDE);

    if (fetch_record(input, AREA_CIE, fde.cie_address, UINT64_MAX, &cie) || cie.kind != DWARF_CIE)
        return -EINVAL;
    *copy = (struct jit_copy){.fde_size = fde.size,
                              .cie_size = cie.size,
                              .fde_address = address,
                              .cie_address = fde.cie_address,
                              .text_base = input->section.bases.text,
                              .data_base = input->section.bases.data};
    return 1;
}

static size_t copy_size(const struct jit_copy *copy)
{
    return (size_t)copy->fde_size + copy->cie_size;
}

static void delete_function(struct jit_node *function)
{
    if (function->copy.bytes)
        usp_skiplist_free(function->copy.bytes, copy_size(&function->copy));
    usp_skiplist_delete(function);
}

static int new_function(const struct jit_copy *copy, struct jit_node **result)
{
    struct jit_node *function = usp_skiplist_new();
    if (!function)
        return -ENOMEM;
    function->copy = *copy;
    uint8_t *bytes = function->copy.bytes = usp_skiplist_alloc(copy_size(copy));
    if (bytes) {
        memcpy(bytes, (const void *)copy->fde_address, copy->fde_size);
        memcpy(bytes + copy->fde_size, (const void *)copy->cie_address, copy->cie_size);
    }
    struct dwarf_fde fde;
    if (!bytes || !parse_copy(&function->copy, &fde)) {
        delete_function(function);
        return bytes ? -EINVAL : -ENOMEM;
    }
    function->key = fde.start;
    function->end = fde.end;
    function->count = 1;
    *result = function;
    return 0;
}

static bool is_same_function(const struct jit_node *a, const struct jit_node *b)
{
    return a->key == b->key && a->copy.fde_address == b->copy.fde_address &&
           a->copy.text_base == b->copy.text_base && a->copy.data_base == b->copy.data_base &&
           copy_size(&a->copy) == copy_size(&b->copy) &&
           !memcmp(a->copy.bytes, b->copy.bytes, copy_size(&a->copy));
}

static void withdraw(struct jit_node *function)
{
    usp_skiplist_unlink(&functions, function);
    usp_jit_changes.removals++;
    delete_function(function);
}

/* Returns the ticket under which the function can be found, or 0 if it covers no code. */
static uint64_t publish(struct jit_node *function)
{
    /* A linker that discards a function leaves its FDE with a null start. */
    if (!function->key || function->end <= function->key) {
        delete_function(function);
        return 0;
    }
    uint64_t ticket;
    struct jit_node *old = usp_skiplist_floor(&functions, function->key, &ticket);
    /* Runtimes give one .eh_frame to several unwinders, and take it back from each in turn. */
    if (old && is_same_function(old, function)) {
        delete_function(function);
        old->count++;
        return ticket;
    }
    /* The code may be running. The new FDE comes first and the old ones go from the lowest up, so
     * a look-up always lands on one that covers its address. */
    usp_skiplist_link(&functions, function);
    usp_jit_changes.additions++;
    if (old && old->end > function->key)
        withdraw(old);
    while ((old = usp_skiplist_next(function)) && old->key < function->end)
        withdraw(old);
    return function->ticket;
}

static void delete_registration(struct jit_node *registration)
{
    if (registration->tickets)
        usp_skiplist_free(registration->tickets, registration->count * sizeof(uint64_t));
    usp_skiplist_delete(registration);
}

static uint64_t name_key(enum jit_source source, const void *name)
{
    return (uint64_t)name ^ (uint64_t)source << 62;
}

static int remove_locked(uint64_t key)
{
    uint64_t ticket;
    struct jit_node *registration = usp_skiplist_floor(&registrations, key, &ticket);
    if (!registration || registration->key != key)
        return -ENOENT;
    for (uint32_t i = 0; i < registration->count; i++) {
        struct jit_node *function = usp_skiplist_node(registration->tickets[i]);
        if (function && !--function->count)
            withdraw(function);
    }
    usp_skiplist_unlink(&registrations, registration);
    delete_registration(registration);
    return 0;
}

/* Copies all `count` functions or none. `made` gets their nodes' addresses. */
static int new_functions(struct input *input, uint64_t *made, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct jit_copy copy;
        struct jit_node *function = NULL;
        int error = next_fde(input, &copy) > 0 ? new_function(&copy, &function) : -EINVAL;
        if (error) {
            while (i--)
                delete_function((struct jit_node *)made[i]);
            return error;
        }
        made[i] = (uint64_t)function;
    }
    return 0;
}

static int add_locked(uint64_t key, struct input *input, uint32_t count)
{
    struct jit_node *registration = usp_skiplist_new();
    if (!registration)
        return -ENOMEM;
    registration->key = key;
    registration->count = count;
    uint64_t *tickets = registration->tickets = usp_skiplist_alloc(count * sizeof *tickets);
    int error = tickets ? new_functions(input, tickets, count) : -ENOMEM;
    if (error) {
        delete_registration(registration);
        return error;
    }
    for (uint32_t i = 0; i < count; i++)
        tickets[i] = publish((struct jit_node *)tickets[i]);
    /* Only now, so that a function that is in both is never missing. */
    remove_locked(key);
    usp_skiplist_link(&registrations, registration);
    return 0;
}

static int add(uint64_t key, struct input *input)
{
    MUTE_SANITIZERS();
    uint64_t first = input->next;
    uint32_t count = 0;
    struct jit_copy copy;
    int result;
    while ((result = next_fde(input, &copy)) > 0)
        count++;
    if (result)
        return result;

    input->next = first;
    usp_lock(LOCK_JIT);
    result = add_locked(key, input, count);
    usp_unlock(LOCK_JIT);
    return result;
}

int usp_jit_add_frames(enum jit_source source, const void *eh_frame, size_t size,
                       struct dwarf_bases bases)
{
    uint64_t start = (uint64_t)eh_frame;
    struct input input = {
        .next = start, .end = start + MIN(size, UINT64_MAX - start), .section.bases = bases};
    return eh_frame && size ? add(name_key(source, eh_frame), &input) : -EINVAL;
}

int usp_jit_add_table(enum jit_source source, const void *name, uint64_t base, uint64_t table,
                      size_t count)
{
    struct input input = {.next = table,
                          .end = table + count * TABLE_ENTRY_BYTES,
                          .table_base = base,
                          .is_table = true};
    return count <= UINT32_MAX ? add(name_key(source, name), &input) : -EINVAL;
}

int usp_jit_remove(enum jit_source source, const void *name)
{
    MUTE_SANITIZERS();
    usp_lock(LOCK_JIT);
    int result = remove_locked(name_key(source, name));
    usp_unlock(LOCK_JIT);
    return result;
}
