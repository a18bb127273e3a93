/* A made-up aarch64 program of a few words and no CFI. As lld lays it out, its text and data
 * start at no page's boundary. */
#pragma once
#include <elf.h>
#include <stddef.h>
#include <unspool.h>

/* With pages of 64 KiB, the file is mapped whole at each address. */
enum { BASE = 0x400000, TEXT_BASE = 0x410000, DATA_BASE = 0x420000, TEXT_OFFSET = 0x5100 };
enum { START, IN_START = 3, OUTER, IN_OUTER = OUTER + 4, LEAF = OUTER + 7, CODE_WORDS = LEAF + 3 };

static const struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    char constants[TEXT_OFFSET - sizeof(Elf64_Ehdr) - 3 * sizeof(Elf64_Phdr)];
    uint32_t code[CODE_WORDS], data;
} image = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = UNSPOOL_AARCH64,
               .e_version = EV_CURRENT,
               .e_entry = TEXT_BASE + TEXT_OFFSET,
               .e_phoff = offsetof(struct image, segments),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 3},
    .segments = {{PT_LOAD, PF_R, 0, BASE, 0, TEXT_OFFSET, TEXT_OFFSET, 1 << 16},
                 {PT_LOAD, PF_R | PF_X, TEXT_OFFSET, TEXT_BASE + TEXT_OFFSET, 0, sizeof image.code,
                  sizeof image.code, 1 << 16},
                 {PT_LOAD, PF_R | PF_W, offsetof(struct image, data),
                  DATA_BASE + offsetof(struct image, data), 0, 4, 4, 1 << 16}},
    .code = {0xd280001d, 0xd280001e, 0x94000002, 0xd4200000, /* mov x29, #0; mov x30, #0; bl; brk */
             0xd503233f, 0xa9bd7bfd, 0x910003fd, 0x94000004, /* paciasp; stp, 48 bytes; mov; bl */
             0xa8c37bfd, 0xd50323bf, 0xd65f03c0,             /* ldp; autiasp; ret */
             0xd10043ff, 0x910043ff, 0xd65f03c0}};           /* sub sp, #16; add sp, #16; ret */

static inline uint64_t at(size_t word)
{
    return image.header.e_entry + 4 * word;
}
