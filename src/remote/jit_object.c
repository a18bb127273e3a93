#include "remote/jit_object.h"

#include <stdlib.h>

#include "common/hash.h"
#include "common/sort.h"
#include "common/sys.h"
#include "elf/section.h"
#include "elf/symbol.h"

enum { OBJECT_BYTES_MAX = 1 << 28 };

static size_t read_object(void *arg, uint64_t position, void *buffer, size_t size)
{
    const struct jit_object *object = arg;
    return memory_read(object->memory, object->address + position, buffer, size);
}

const struct elf_file *usp_jit_object_open(struct jit_object *object)
{
    /* The header is read in three pieces, and so through the blocks too. */
    object->elf = (struct elf_file){.read = read_object, .arg = object, .size = object->size};
    usp_read_ahead_start(&object->ahead, &object->elf);
    struct elf_file *elf = &object->ahead.elf;
    return object->size <= OBJECT_BYTES_MAX && !usp_elf_open(elf, elf->read, elf->arg, elf->size)
               ? elf
               : NULL;
}

/* With `room` more bytes after it. Null if it cannot be had. */
static uint8_t *copy_object(const struct jit_object *object, uint64_t room, uint64_t *hash)
{
    uint8_t *bytes = object->size <= OBJECT_BYTES_MAX && room <= OBJECT_BYTES_MAX
                         ? calloc(1, object->size + room + 1)
                         : NULL;
    if (bytes &&
        memory_read(object->memory, object->address, bytes, object->size) == object->size) {
        *hash = hash_bytes(0, bytes, object->size) | 1;
        return bytes;
    }
    free(bytes);
    *hash = 0;
    return NULL;
}

uint64_t usp_jit_object_hash(const struct jit_object *object)
{
    uint64_t hash;
    free(copy_object(object, 0, &hash));
    return hash;
}

/* ---- Turning a copy into a linked image, which the rest of the library can read ---- */

static void put_shdr(const struct elf_file *elf, uint32_t index, const Elf64_Shdr *shdr)
{
    memcpy((uint8_t *)elf->arg + elf->shdr_position + index * sizeof *shdr, shdr, sizeof *shdr);
}

/* Until they are linked, symbols count from their sections. */
static void place_symbols(const struct elf_file *elf)
{
    struct elf_symbols symbols;
    Elf64_Sym symbol;
    Elf64_Shdr shdr;
    if (elf->type != ET_REL || !usp_elf_symtab(elf, &symbols))
        return;
    while (usp_elf_take(elf, &symbols.table, &symbol, sizeof symbol, 1)) {
        if (symbol.st_shndx < SHN_LORESERVE && usp_elf_shdr(elf, symbol.st_shndx, &shdr))
            symbol.st_value += shdr.sh_addr;
        memcpy((uint8_t *)elf->arg + symbols.table.position - sizeof symbol, &symbol,
               sizeof symbol);
    }
}

static bool has_relocations(const struct elf_file *elf, uint32_t index)
{
    Elf64_Shdr shdr;
    for (uint32_t i = 1; elf->type == ET_REL && usp_elf_shdr(elf, i, &shdr); i++)
        if (shdr.sh_type == SHT_RELA && shdr.sh_info == index)
            return true;
    return false;
}

/* LLVM relocates only the .eh_frame that it loads. V8 and LuaJIT load none, and need none. */
static void place_eh_frame(const struct elf_file *elf, const struct memory *memory)
{
    for (struct elf_sections sections = {0}; usp_elf_section_next(elf, &sections);) {
        char name[SECTION_NAME_MAX];
        Elf64_Shdr *shdr = &sections.shdr;
        usp_elf_section_name(elf, &sections, name);
        if (strcmp(name, ".eh_frame") != 0)
            continue;
        if (has_relocations(elf, sections.index))
            shdr->sh_size = memory_read(memory, shdr->sh_addr,
                                        (uint8_t *)elf->arg + shdr->sh_offset, shdr->sh_size);
        shdr->sh_flags |= SHF_ALLOC;
        put_shdr(elf, sections.index, shdr);
        return;
    }
}

/* Sections that lie near each other share a segment. A module holds only so many segments, so this
 * makes those of the batch that has `address`, and returns their number, or 0. */
static uint32_t plan_segments(const struct elf_file *elf, uint64_t address,
                              Elf64_Phdr segments[LAYOUT_SEGMENTS])
{
    struct pair *sections =
        calloc(MIN(elf->shdr_count, elf->size / sizeof(Elf64_Shdr)), sizeof *sections);
    size_t section_count = 0;
    Elf64_Shdr shdr;
    for (uint32_t i = 1; sections && usp_elf_shdr(elf, i, &shdr); i++)
        if (section_is_placed_code(&shdr) && shdr.sh_size <= OBJECT_BYTES_MAX)
            sections[section_count++] = (struct pair){shdr.sh_addr, shdr.sh_addr + shdr.sh_size};
    usp_sort_pairs(sections, section_count);

    uint32_t count = 0;
    uint64_t end = 0;
    bool has_address = false;
    for (size_t i = 0; i < section_count; i++) {
        uint64_t start = sections[i].key;
        if (!count || (start > end && start - end >= PAGE_BYTES)) {
            if (count == LAYOUT_SEGMENTS && has_address)
                break;
            count %= LAYOUT_SEGMENTS;
            segments[count++] = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, 0, start, start, 0, 0, 1};
        }
        Elf64_Phdr *last = &segments[count - 1];
        end = MAX(end, sections[i].value);
        last->p_filesz = last->p_memsz = end - last->p_vaddr;
        has_address |= start == address;
    }
    free(sections);
    return has_address ? count : 0;
}

/* Appends the program headers, and the code as it runs. */
static void add_segments(const struct elf_file *elf, const struct memory *memory,
                         const Elf64_Phdr *segments, uint32_t count)
{
    uint8_t *bytes = elf->arg;
    memcpy(bytes + elf->size, segments, count * sizeof *segments);
    Elf64_Shdr shdr;
    for (uint32_t i = 1; usp_elf_shdr(elf, i, &shdr); i++) {
        for (const Elf64_Phdr *phdr = segments; phdr < segments + count; phdr++) {
            uint64_t skipped = shdr.sh_addr - phdr->p_vaddr;
            if (!section_is_placed_code(&shdr) || skipped >= phdr->p_filesz ||
                shdr.sh_size > phdr->p_filesz - skipped)
                continue;
            /* A core may lack it. */
            struct elf_extent stored = usp_elf_shdr_extent(elf, &shdr);
            usp_elf_read(elf, stored.position, bytes + phdr->p_offset + skipped, stored.size);
            memory_read(memory, shdr.sh_addr, bytes + phdr->p_offset + skipped, shdr.sh_size);
        }
    }

    Elf64_Ehdr *header = elf->arg;
    header->e_type = ET_EXEC;
    header->e_entry = 0;
    header->e_phoff = elf->size;
    header->e_phentsize = sizeof *segments;
    header->e_phnum = count;
}

uint64_t usp_jit_object_bind(struct jit_object *object, uint64_t start, struct mapped_file *file)
{
    Elf64_Phdr segments[LAYOUT_SEGMENTS];
    const struct elf_file *headers = usp_jit_object_open(object);
    uint32_t count = headers ? plan_segments(headers, start, segments) : 0;
    uint64_t hash, room = count * sizeof *segments;
    for (uint32_t i = 0; i < count; i++) {
        segments[i].p_offset = object->size + room;
        room += segments[i].p_filesz;
    }

    struct elf_file elf;
    uint8_t *bytes = copy_object(object, room, &hash);
    if (bytes && count && !usp_elf_open_bytes(&elf, bytes, object->size)) {
        place_symbols(&elf);
        place_eh_frame(&elf, object->memory);
        add_segments(&elf, object->memory, segments, count);
        usp_mapped_file_set_bytes(file, bytes, object->size + room);
    }
    free(bytes);
    return hash;
}
