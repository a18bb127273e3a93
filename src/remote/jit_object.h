/* An ELF object that a JIT keeps in its memory for debuggers. Its sections say where the code lies,
 * but it need not hold that code, nor have segments, nor be relocated. */
#pragma once
#include "image/read_ahead.h"
#include "remote/space.h"

/* It points into itself. Set the first three fields. */
struct jit_object {
    const struct memory *memory;
    uint64_t address, size;
    struct elf_file elf;
    struct read_ahead ahead;
};

/* For its headers, which are read where they lie. Null if it is no ELF object. */
const struct elf_file *usp_jit_object_open(struct jit_object *object);

/* Whether a section is code that has been given its place. */
static inline bool section_is_placed_code(const Elf64_Shdr *shdr)
{
    return shdr->sh_flags & SHF_EXECINSTR && shdr->sh_addr &&
           shdr->sh_addr + shdr->sh_size > shdr->sh_addr;
}

/* A hash of all its bytes; 0 if they cannot be read. */
uint64_t usp_jit_object_hash(const struct jit_object *object);

/* Gives `file` a module, with no bias, whose segments hold the object's section of code at `start`
 * and as a rule all the others. Returns the hash of the object that it was made from, or 0. */
uint64_t usp_jit_object_bind(struct jit_object *object, uint64_t start, struct mapped_file *file);
