#include "local/selfmaps.h"

#include <errno.h>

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
    for (int field = 0; field < 3; field++)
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

int usp_selfmaps_find(const struct loaded *module, struct self_mapping *mapping, char *path,
                      size_t size)
{
    *mapping = (struct self_mapping){0};
    /* /proc/self is the first thread, which may have ended. */
    struct text text = {.fd = sys_open("/proc/thread-self/maps")};
    if (text.fd < 0)
        return text.fd;

    uint64_t address = backed_address(module);
    do {
        mapping->start = number(&text, 16);
        mapping->end = number(&text, 16);
        if (mapping->end <= address)
            skip_past(&text, '\n');
        else if (mapping->start <= address)
            read_rest(&text, mapping, path, size);
    } while (text.size && mapping->end <= address);
    sys_close(text.fd);
    return mapping->path_length ? 0 : -ENOENT;
}
