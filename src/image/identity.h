/* What the headers of an ELF image say: enough to know it again, and to place it in a process. */
#pragma once
#include "elf/layout.h"
#include "elf/note.h"

struct identity {
    struct elf_layout layout;
    struct build_id build_id;
    uint16_t machine;
    uint64_t entry, got, build_id_address; /* ELF addresses, or 0 */
    uint64_t index_size;                   /* of .eh_frame_hdr */
    uint64_t headers; /* a hash of the program headers: alike in the file and in memory */
};

/* Returns 0 or -UNSPOOL_ENOTELF. */
int usp_identity_of_file(struct identity *identity, const struct elf_file *image);

/* Of the image whose ELF header is at an address. May also return -EFAULT or -UNSPOOL_EFOREIGN. */
int usp_identity_of_loaded(struct identity *identity, unspool_read_fn *read, void *arg,
                           uint64_t header);

/* Whether two identities can be of one image. A core may hold the headers but not the build-id. */
bool usp_identity_agrees(const struct identity *file, const struct identity *memory);

/* The segment that holds an ELF address, or null. */
static inline const struct elf_load *identity_segment(const struct identity *identity,
                                                      uint64_t address)
{
    for (uint32_t i = 0; i < identity->layout.count; i++) {
        const struct elf_load *load = &identity->layout.segments[i];
        if (address - load->address < load->file_size)
            return load;
    }
    return NULL;
}

static inline bool identity_is_code(const struct identity *identity, uint64_t address)
{
    const struct elf_load *load = identity_segment(identity, address);
    return load && load->flags & PF_X;
}
