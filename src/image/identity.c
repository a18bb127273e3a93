#include "image/identity.h"

#include <errno.h>

#include "common/hash.h"

enum { HEAD_BYTES = 2048 };

/* The headers and notes lie at the start and are read in small pieces: one copy serves them all. */
struct head {
    const struct elf_file *image;
    struct span copy;
};

static size_t read_through_head(void *arg, uint64_t position, void *buffer, size_t size)
{
    const struct head *head = arg;
    if (!span_holds(head->copy, position, size))
        return usp_elf_read(head->image, position, buffer, size) ? size : 0;
    memcpy(buffer, head->copy.data + (position - head->copy.address), size);
    return size;
}

static uint64_t find_build_id(const struct identity *identity, struct span head)
{
    const struct build_id *id = &identity->build_id;
    const uint8_t *found = id->size ? memmem(head.data, head.size, id->bytes, id->size) : NULL;
    uint64_t address;
    return found && usp_elf_layout_address(&identity->layout, found - head.data, &address) ? address
                                                                                           : 0;
}

static uint64_t find_got(const struct elf_file *file)
{
    Elf64_Dyn entries[128];
    struct elf_extent dynamic = usp_elf_segment(file, PT_DYNAMIC);
    size_t count = MIN(dynamic.size, sizeof entries) / sizeof *entries;
    if (!usp_elf_read(file, dynamic.position, entries, count * sizeof *entries))
        return 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        uint64_t address = entries[i].d_un.d_ptr;
        /* glibc's loader relocates the entry, and musl's does not. */
        if (entries[i].d_tag == DT_PLTGOT)
            return address >= file->bias ? address - file->bias : address;
    }
    return 0;
}

static int identify(struct identity *identity, const struct elf_file *file, struct span head)
{
    Elf64_Ehdr ehdr;
    if ((file->type != ET_EXEC && file->type != ET_DYN) ||
        !usp_elf_read(file, head.address, &ehdr, sizeof ehdr) ||
        !usp_elf_layout(file, &identity->layout))
        return -UNSPOOL_ENOTELF;
    usp_elf_build_id(file, &identity->build_id);
    identity->build_id_address = find_build_id(identity, head);
    identity->got = find_got(file);
    identity->index_size = usp_elf_segment(file, PT_GNU_EH_FRAME).size;
    identity->entry = ehdr.e_entry;
    identity->machine = file->machine;
    identity->headers = hash_word(file->machine, ehdr.e_entry);
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++)
        identity->headers = hash_bytes(identity->headers, &phdr, sizeof phdr);
    return 0;
}

int usp_identity_of_file(struct identity *identity, const struct elf_file *image)
{
    uint8_t bytes[HEAD_BYTES];
    struct head head = {image, {bytes, MIN(sizeof bytes, image->size), 0}};
    if (!usp_elf_read(image, 0, bytes, head.copy.size))
        return -UNSPOOL_ENOTELF;
    struct elf_file file = *image;
    file.read = read_through_head;
    file.arg = &head;
    return identify(identity, &file, head.copy);
}

int usp_identity_of_loaded(struct identity *identity, unspool_read_fn *read, void *arg,
                           uint64_t header)
{
    uint8_t bytes[HEAD_BYTES];
    const struct elf_file memory = {.read = read, .arg = arg, .size = UINT64_MAX};
    struct head head = {&memory, {bytes, read(arg, header, bytes, sizeof bytes), header}};
    if (!head.copy.size)
        return -EFAULT;
    struct elf_file file;
    int error = usp_elf_open_loaded(&file, read_through_head, &head, header);
    return error ? error : identify(identity, &file, head.copy);
}

bool usp_identity_agrees(const struct identity *file, const struct identity *memory)
{
    if (memory->build_id.size)
        return build_id_is(&file->build_id, memory->build_id.bytes, memory->build_id.size);
    return file->headers == memory->headers;
}
