/* Notes, and the build-id among them. */
#pragma once
#include "elf/file.h"

struct elf_note {
    uint32_t type;
    struct span name; /* with its terminator */
    struct span desc;
};

/* Takes one note off `notes`; false at their end, or at one that is cut off. `align` is the
 * segment's p_align. */
bool usp_elf_note_next(struct span *notes, uint64_t align, struct elf_note *note);

/* The build-id among `notes`; empty if it is not there. */
struct span usp_elf_notes_build_id(struct span notes, uint64_t align);

enum { BUILD_ID_MAX = 64 };

struct build_id {
    uint8_t size; /* 0 if there is none; a longer one than BUILD_ID_MAX counts as none */
    uint8_t bytes[BUILD_ID_MAX];
};

void usp_elf_build_id(const struct elf_file *file, struct build_id *id);

static inline bool build_id_is(const struct build_id *id, const void *bytes, size_t size)
{
    return id->size == size && (!size || !memcmp(id->bytes, bytes, size));
}
