#include "remote/jit_object.h"

#include <stdlib.h>

#include "common/hash.h"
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

/* Appends a program header and the code, as it runs. */
static bool add_segment(const struct elf_file *elf, const struct memory *memory, uint64_t start,
                        uint64_t size)
{
    Elf64_Shdr shdr = {0};
    for (uint32_t i = 1;
         !section_is_placed_code(&shdr) || shdr.sh_addr != start || shdr.sh_size != size; i++)
        if (!usp_elf_shdr(elf, i, &shdr))
            return false;
    uint8_t *bytes = elf->arg;
    Elf64_Phdr phdr = {PT_LOAD, PF_R | PF_X, elf->size + sizeof phdr, start, start, size, size, 1};
    memcpy(bytes + elf->size, &phdr, sizeof phdr);
    /* A core may lack it. */
    struct elf_extent stored = usp_elf_shdr_extent(elf, &shdr);
    usp_elf_read(elf, stored.position, bytes + phdr.p_offset, stored.size);
    memory_read(memory, start, bytes + phdr.p_offset, size);

    Elf64_Ehdr *header = elf->arg;
    header->e_type = ET_EXEC;
    header->e_entry = 0;
    header->e_phoff = elf->size;
    header->e_phentsize = sizeof phdr;
    header->e_phnum = 1;
    return true;
}

uint64_t usp_jit_object_bind(const struct jit_object *object, uint64_t start, uint64_t end,
                             struct mapped_file *file)
{
    struct elf_file elf;
    uint64_t hash, room = sizeof(Elf64_Phdr) + MIN(end - start, OBJECT_BYTES_MAX);
    uint8_t *bytes = copy_object(object, room, &hash);
    if (bytes && !usp_elf_open_bytes(&elf, bytes, object->size)) {
        place_symbols(&elf);
        place_eh_frame(&elf, object->memory);
        if (add_segment(&elf, object->memory, start, end - start))
            usp_mapped_file_set_bytes(file, bytes, object->size + room);
    }
    free(bytes);
    return hash;
}
