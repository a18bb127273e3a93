#include "elf/note.h"

#include "elf/section.h"

/* The GNU property notes are padded to 8 bytes, and say so by their alignment; all others to 4. */
static uint64_t padded(uint64_t size, uint64_t align)
{
    uint64_t mask = align == 8 ? 7 : 3;
    return (size + mask) & ~mask;
}

bool usp_elf_note_next(struct reader *notes, uint64_t align, struct elf_note *note)
{
    uint64_t name_size = reader_uint(notes, 4);
    uint64_t desc_size = reader_uint(notes, 4);
    uint64_t head_size = sizeof(Elf64_Nhdr) + name_size;
    note->type = reader_uint(notes, 4);
    note->name = reader_span(notes, name_size);
    reader_span(notes, padded(head_size, align) - head_size);
    note->desc = reader_span(notes, desc_size);
    reader_span(notes, MIN(padded(desc_size, align) - desc_size, notes->rest.size));
    return !notes->failed;
}

/* Where the build-id lies among `notes`; empty if it is not there. */
static struct elf_extent find_build_id(const struct elf_file *file, struct elf_extent notes,
                                       uint64_t align)
{
    struct {
        Elf64_Nhdr head;
        char name[sizeof ELF_NOTE_GNU];
    } note;
    /* A loaded image's sizes are bounded by nothing else, and zeroes read as empty notes. */
    notes.size = MIN(notes.size, 1 << 16);

    while (notes.size >= sizeof note && usp_elf_read(file, notes.position, &note, sizeof note)) {
        notes = extent_skip(notes, padded(sizeof note.head + note.head.n_namesz, align));
        if (note.head.n_type == NT_GNU_BUILD_ID && note.head.n_namesz == sizeof note.name &&
            !memcmp(note.name, ELF_NOTE_GNU, sizeof note.name) && note.head.n_descsz <= notes.size)
            return (struct elf_extent){notes.position, note.head.n_descsz, notes.address};
        notes = extent_skip(notes, padded(note.head.n_descsz, align));
    }
    return (struct elf_extent){0};
}

struct span usp_elf_notes_build_id(struct span notes, uint64_t align)
{
    const struct elf_file bytes = {.arg = (void *)notes.data, .size = notes.size};
    struct elf_extent id =
        find_build_id(&bytes, (struct elf_extent){0, notes.size, notes.address}, align);
    return (struct span){id.size ? notes.data + id.position : NULL, id.size, id.address};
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
