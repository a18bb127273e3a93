#include "elf/note.h"

#include "elf/section.h"

/* The GNU property notes are padded to 8 bytes, and say so by their alignment; all others to 4. */
static uint64_t padded(uint64_t size, uint64_t align)
{
    uint64_t mask = align == 8 ? 7 : 3;
    return (size + mask) & ~mask;
}

/* Where the parts of a note lie. */
struct placed_note {
    uint32_t type;
    struct elf_extent name, desc;
};

static bool take_note(const struct elf_file *file, struct elf_extent *notes, uint64_t align,
                      struct placed_note *note)
{
    Elf64_Nhdr head;
    if (notes->size < sizeof head || !usp_elf_read(file, notes->position, &head, sizeof head))
        return false;
    uint64_t desc_offset = padded(sizeof head + head.n_namesz, align);
    if (desc_offset + head.n_descsz > notes->size)
        return false;
    note->type = head.n_type;
    note->name = extent_skip(*notes, sizeof head);
    note->name.size = head.n_namesz;
    note->desc = extent_skip(*notes, desc_offset);
    note->desc.size = head.n_descsz;
    *notes = extent_skip(*notes, desc_offset + padded(head.n_descsz, align));
    return true;
}

static struct span part_of(struct span bytes, struct elf_extent part)
{
    return (struct span){bytes.data + part.position, part.size, part.address};
}

bool usp_elf_note_next(struct span *notes, uint64_t align, struct elf_note *note)
{
    const struct elf_file bytes = {.arg = (void *)notes->data, .size = notes->size};
    struct elf_extent rest = {0, notes->size, notes->address};
    struct placed_note placed;
    if (!take_note(&bytes, &rest, align, &placed))
        return false;
    *note =
        (struct elf_note){placed.type, part_of(*notes, placed.name), part_of(*notes, placed.desc)};
    *notes = part_of(*notes, rest);
    return true;
}

/* Where the build-id lies among `notes`; empty if it is not there. */
static struct elf_extent find_build_id(const struct elf_file *file, struct elf_extent notes,
                                       uint64_t align)
{
    char name[sizeof ELF_NOTE_GNU];
    /* A loaded image's sizes are bounded by nothing else, and zeroes read as empty notes. */
    notes.size = MIN(notes.size, 1 << 16);
    for (struct placed_note note; take_note(file, &notes, align, &note);)
        if (note.type == NT_GNU_BUILD_ID && note.name.size == sizeof name &&
            usp_elf_read(file, note.name.position, name, sizeof name) &&
            !memcmp(name, ELF_NOTE_GNU, sizeof name))
            return note.desc;
    return (struct elf_extent){0};
}

struct span usp_elf_notes_build_id(struct span notes, uint64_t align)
{
    const struct elf_file bytes = {.arg = (void *)notes.data, .size = notes.size};
    struct elf_extent id =
        find_build_id(&bytes, (struct elf_extent){0, notes.size, notes.address}, align);
    return id.size ? part_of(notes, id) : (struct span){0};
}

static bool copy_build_id(const struct elf_file *file, struct elf_extent notes, uint64_t align,
                          struct build_id *id)
{
    struct elf_extent found = find_build_id(file, notes, align);
    if (found.size <= BUILD_ID_MAX && usp_elf_read(file, found.position, id->bytes, found.size))
        id->size = found.size;
    return id->size;
}

void usp_elf_build_id(const struct elf_file *file, struct build_id *id)
{
    id->size = 0;
    Elf64_Phdr phdr;
    for (uint32_t i = 0; usp_elf_phdr(file, i, &phdr); i++)
        if (phdr.p_type == PT_NOTE &&
            copy_build_id(file, usp_elf_phdr_extent(file, &phdr), phdr.p_align, id))
            return;

    /* The program headers of a debug file may still describe the file that it was split from. */
    Elf64_Shdr shdr;
    for (uint32_t i = 1; usp_elf_shdr(file, i, &shdr); i++)
        if (shdr.sh_type == SHT_NOTE &&
            copy_build_id(file, usp_elf_shdr_extent(file, &shdr), shdr.sh_addralign, id))
            return;
}
