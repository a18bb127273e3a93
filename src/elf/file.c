#include "elf/file.h"

bool usp_elf_read(const struct elf_file *file, uint64_t position, void *buffer, size_t size)
{
    if (position > file->size || size > file->size - position)
        return false;
    if (!size)
        return true;
    if (file->read)
        return file->read(file->arg, position, buffer, size) == size;
    memcpy(buffer, (const uint8_t *)file->arg + position, size);
    return true;
}

size_t usp_elf_take(const struct elf_file *file, struct elf_extent *rest, void *items,
                    size_t item_size, size_t max)
{
    size_t count = MIN(rest->size / item_size, max);
    if (!usp_elf_read(file, rest->position, items, count * item_size))
        return 0;
    *rest = extent_skip(*rest, count * item_size);
    return count;
}

size_t usp_elf_string(const struct elf_file *file, struct elf_extent strings, uint64_t offset,
                      char *buffer, size_t size)
{
    char piece[64];
    for (size_t length = 0; offset < strings.size; offset += sizeof piece) {
        size_t count = MIN(sizeof piece, strings.size - offset);
        if (!usp_elf_read(file, strings.position + offset, piece, count))
            break;
        for (size_t i = 0; i < count; i++, length++) {
            if (length < size)
                buffer[length] = length + 1 < size ? piece[i] : '\0';
            if (!piece[i])
                return length;
        }
    }
    if (size)
        buffer[0] = '\0';
    return 0;
}

static int read_header(struct elf_file *file, uint64_t position)
{
    Elf64_Ehdr header;
    /* The class comes first, as a 32-bit file may be shorter than our header. */
    if (!usp_elf_read(file, position, header.e_ident, EI_NIDENT) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return -UNSPOOL_ENOTELF;
    if (header.e_ident[EI_CLASS] == ELFCLASS32 || header.e_ident[EI_DATA] == ELFDATA2MSB)
        return -UNSPOOL_EFOREIGN;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        !usp_elf_read(file, position, &header, sizeof header))
        return -UNSPOOL_ENOTELF;
    if (header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr))
        return -UNSPOOL_ENOTELF;

    file->type = header.e_type;
    file->machine = header.e_machine;
    file->phdr_position = position + header.e_phoff;
    file->phdr_count = header.e_phnum;
    if (!file->is_loaded && header.e_shoff && header.e_shentsize == sizeof(Elf64_Shdr)) {
        file->shdr_position = header.e_shoff;
        file->shdr_count = header.e_shnum;
        file->shdr_names = header.e_shstrndx;
    }
    return 0;
}

/* Counts that do not fit in the header are in the first section header. */
static void read_large_counts(struct elf_file *file)
{
    Elf64_Shdr first;
    if (!file->shdr_position ||
        (file->phdr_count != PN_XNUM && file->shdr_count && file->shdr_names != SHN_XINDEX) ||
        !usp_elf_read(file, file->shdr_position, &first, sizeof first))
        return;
    if (file->phdr_count == PN_XNUM)
        file->phdr_count = first.sh_info;
    if (!file->shdr_count)
        file->shdr_count = MIN(first.sh_size, UINT32_MAX);
    if (file->shdr_names == SHN_XINDEX)
        file->shdr_names = first.sh_link;
}

int usp_elf_open(struct elf_file *file, unspool_read_fn *read, void *arg, uint64_t size)
{
    *file = (struct elf_file){.read = read, .arg = arg, .size = size};
    int error = read_header(file, 0);
    if (!error)
        read_large_counts(file);
    return error;
}

int usp_elf_open_bytes(struct elf_file *file, const void *bytes, size_t size)
{
    return usp_elf_open(file, NULL, (void *)bytes, size);
}

int usp_elf_open_loaded(struct elf_file *file, unspool_read_fn *read, void *arg,
                        uint64_t header_address)
{
    *file = (struct elf_file){.read = read, .arg = arg, .size = UINT64_MAX, .is_loaded = true};
    int error = read_header(file, header_address);
    if (error)
        return error;

    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++) {
        if (phdr.p_type == PT_LOAD) {
            file->bias = header_address - (phdr.p_vaddr - phdr.p_offset);
            return 0;
        }
    }
    return -UNSPOOL_ENOTELF;
}

bool usp_elf_phdr(const struct elf_file *file, uint32_t index, Elf64_Phdr *phdr)
{
    return index < file->phdr_count &&
           usp_elf_read(file, file->phdr_position + index * sizeof *phdr, phdr, sizeof *phdr);
}

struct elf_extent usp_elf_phdr_extent(const struct elf_file *file, const Elf64_Phdr *phdr)
{
    uint64_t position = file->is_loaded ? phdr->p_vaddr + file->bias : phdr->p_offset;
    uint64_t room = position < file->size ? file->size - position : 0;
    return (struct elf_extent){position, MIN(phdr->p_filesz, room), phdr->p_vaddr};
}

struct elf_extent usp_elf_segment(const struct elf_file *file, uint32_t type)
{
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++)
        if (phdr.p_type == type)
            return usp_elf_phdr_extent(file, &phdr);
    return (struct elf_extent){0};
}

struct elf_extent usp_elf_extent_from(const struct elf_file *file, uint64_t address)
{
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++) {
        struct elf_extent whole = usp_elf_phdr_extent(file, &phdr);
        if (phdr.p_type == PT_LOAD && address - whole.address < whole.size)
            return extent_skip(whole, address - whole.address);
    }
    return (struct elf_extent){0};
}
