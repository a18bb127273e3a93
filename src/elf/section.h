/* Section headers. A loaded image has none. */
#pragma once
#include "elf/file.h"

/* The sections that we look for. */
enum elf_section {
    SECTION_SYMTAB,
    SECTION_DYNSYM,
    SECTION_EH_FRAME,
    SECTION_DEBUG_FRAME, /* or .zdebug_frame */
    SECTION_DEBUG_INFO,  /* or .zdebug_info */
    SECTION_DEBUGLINK,
    SECTION_DEBUGDATA,
    SECTION_DEBUGALTLINK,
    SECTION_DEBUG_SUP,
};

/* False past the last. */
bool usp_elf_shdr(const struct elf_file *file, uint32_t index, Elf64_Shdr *shdr);

/* A section's contents; empty unless the file has all of them. */
struct elf_extent usp_elf_shdr_extent(const struct elf_file *file, const Elf64_Shdr *shdr);

enum { SECTION_NAME_MAX = 24 };

/* Steps through the sections that have contents. Start with a zeroed one. */
struct elf_sections {
    Elf64_Shdr shdr;
    struct elf_extent names;
    uint32_t index;
};

bool usp_elf_section_next(const struct elf_file *file, struct elf_sections *sections);

/* Of the current section; empty if it is too long to be one of ours. */
void usp_elf_section_name(const struct elf_file *file, const struct elf_sections *sections,
                          char name[SECTION_NAME_MAX]);

/* The first section of that kind that has contents. */
bool usp_elf_section_find(const struct elf_file *file, enum elf_section wanted, Elf64_Shdr *shdr);
