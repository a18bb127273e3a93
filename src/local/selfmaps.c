#include "local/selfmaps.h"

#include <errno.h>

#include "common/checked.h"
#include "common/signals.h"
#include "common/sys.h"

struct text {
    int fd;
    uint16_t at, size;
    char bytes[256];
};

/* The next character; a line break at the end of the file, where `size` is 0. */
static NOINLINE char next(struct text *text)
{
    if (text->at == text->size) {
        long size = sys_call(SYS_read, text->fd, (long)text->bytes, sizeof text->bytes, 0, 0, 0);
        text->at = 0;
        text->size = MAX(size, 0);
        if (size <= 0)
            return '\n';
    }
    return text->bytes[text->at++];
}

/* Also takes the character that ends the number. */
static uint64_t number(struct text *text, unsigned base)
{
    for (uint64_t value = 0;;) {
        char c = next(text);
        if (c >= '0' && c <= '9')
            value = value * base + (c - '0');
        else if (c >= 'a' && c <= 'f')
            value = value * base + (c - 'a' + 10);
        else
            return value;
    }
}

static void skip_past(struct text *text, char wanted)
{
    for (char c = 0; c != wanted && c != '\n';)
        c = next(text);
}

/* "start-end permissions offset device inode   path", from the permissions on. */
static void read_rest(struct text *text, struct self_mapping *mapping, char *path, size_t size)
{
    skip_past(text, ' ');
    mapping->offset = number(text, 16);
    skip_past(text, ' ');
    mapping->inode = number(text, 10);

    size_t length = 0, marked = 0;
    for (char c; (c = next(text)) != '\n';) {
        if (c == ' ' && !length)
            continue;
        if (length + 1 < size)
            path[length] = c;
        length++;
        marked = c == DELETED_MARK[marked] && c ? marked + 1 : c == DELETED_MARK[0];
    }
    if (size)
        path[MIN(length, size - 1)] = '\0';
    mapping->path_length = length;
    mapping->is_deleted = marked == strlen(DELETED_MARK);
}

/* Programs move their text to anonymous or huge pages, but leave their last segment alone. */
static uint64_t backed_address(const struct loaded *module)
{
    for (size_t i = module->phdr_count; i--;)
        if (module->phdrs[i].p_type == PT_LOAD && module->phdrs[i].p_filesz)
            return module->bias + module->phdrs[i].p_vaddr;
    return module->start;
}

/* /proc/self is the first thread, which may have ended. */
#define MAPS "/proc/thread-self/maps"

/* Reads on to the next mapping that starts at or below `address` and ends above `floor`. */
static bool next_mapping(struct text *text, uint64_t floor, uint64_t address,
                         struct self_mapping *mapping, char *path, size_t size)
{
    for (;; skip_past(text, '\n')) {
        mapping->start = number(text, 16);
        mapping->end = number(text, 16);
        if (!text->size || mapping->start > address)
            return false;
        if (mapping->end > floor) {
            read_rest(text, mapping, path, size);
            return true;
        }
    }
}

static int find_mapping(uint64_t address, struct self_mapping *mapping, char *path, size_t size)
{
    *mapping = (struct self_mapping){0};
    struct text text = {.fd = sys_open(MAPS)};
    if (text.fd < 0)
        return text.fd;
    bool is_found = next_mapping(&text, address, address, mapping, path, size);
    sys_close(text.fd);
    return is_found && mapping->path_length ? 0 : -ENOENT;
}

int usp_selfmaps_find(const struct loaded *module, struct self_mapping *mapping, char *path,
                      size_t size)
{
    return find_mapping(backed_address(module), mapping, path, size);
}

/* A program may also map an ELF file as plain data, and then its segments are not in place. */
static bool is_in_place(const struct loaded *module)
{
    for (size_t i = 0; i < module->phdr_count; i++) {
        const Elf64_Phdr *phdr = &module->phdrs[i];
        uint64_t start = module->bias + phdr->p_vaddr;
        if (phdr->p_type == PT_LOAD && phdr->p_flags & PF_R && phdr->p_memsz &&
            !(usp_checked_probe(start) && usp_checked_probe(start + phdr->p_memsz - 1)))
            return false;
    }
    return true;
}

static NOINLINE bool find_header(uint64_t inode, uint64_t address, struct loaded *module)
{
    struct text text = {.fd = sys_open(MAPS)};
    if (text.fd < 0)
        return false;
    struct self_mapping mapping;
    bool is_found = false;
    while (!is_found && next_mapping(&text, 0, address, &mapping, NULL, 0))
        is_found = mapping.inode == inode && !mapping.offset && usp_checked_probe(mapping.start) &&
                   usp_loaded_from_header(mapping.start, "", module) &&
                   loaded_holds(module, address) && is_in_place(module);
    sys_close(text.fd);
    return is_found;
}

bool usp_selfmaps_module(uint64_t address, struct loaded *module)
{
    struct self_mapping mapping;
    usp_signals_hold();
    bool is_found = !find_mapping(address, &mapping, NULL, 0) && mapping.inode &&
                    find_header(mapping.inode, address, module);
    usp_signals_release();
    return is_found;
}
