/* A small core file, laid out as the kernel does, from the C library's own structures. */
#pragma once
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/user.h>

struct made_area {
    uint64_t start, size, offset;
    const char *path;  /* null if it is anonymous */
    const void *bytes; /* the part that is dumped */
    size_t dumped;
    uint32_t flags;
};

struct made_core {
    struct user_regs_struct regs; /* of every thread; their ids count from MADE_TID */
    int threads;
    const struct made_area *areas;
    int area_count;
    uint64_t vdso, phdrs;
};

enum { MADE_TID = 700, MADE_PAGE = 4096 };

static inline void put_note(FILE *file, uint32_t type, const void *desc, size_t size)
{
    Elf64_Nhdr head = {sizeof "CORE", size, type};
    fwrite(&head, sizeof head, 1, file);
    fwrite("CORE\0\0\0", 8, 1, file);
    fwrite(desc, size, 1, file);
    fwrite("\0\0\0", -size % 4, 1, file);
}

static inline void put_file_note(FILE *file, const struct made_core *core)
{
    uint64_t words[2048] = {0, MADE_PAGE}, *next = words + 2;
    for (const struct made_area *area = core->areas; area < core->areas + core->area_count; area++)
        if (area->path) {
            words[0]++;
            *next++ = area->start;
            *next++ = area->start + area->size;
            *next++ = area->offset / MADE_PAGE;
        }
    char *names = (char *)next;
    for (int i = 0; i < core->area_count; i++)
        if (core->areas[i].path)
            names = stpcpy(names, core->areas[i].path) + 1;
    put_note(file, NT_FILE, words, names - (char *)words);
}

static inline void put_core(FILE *file, const struct made_core *core)
{
    Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1",
                         .e_type = ET_CORE,
                         .e_machine = EM_X86_64,
                         .e_phoff = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = 1 + core->area_count};
    Elf64_Phdr phdrs[16] = {
        {.p_type = PT_NOTE, .p_offset = sizeof header + header.e_phnum * sizeof *phdrs}};
    fseek(file, (long)phdrs->p_offset, SEEK_SET);
    for (int i = 0; i < core->threads; i++) {
        struct elf_prstatus status = {.pr_pid = MADE_TID + i};
        memcpy(status.pr_reg, &core->regs, sizeof status.pr_reg);
        put_note(file, NT_PRSTATUS, &status, sizeof status);
        if (!i) {
            put_note(file, NT_AUXV, (uint64_t[]){AT_SYSINFO_EHDR, core->vdso, AT_PHDR, core->phdrs},
                     32);
            put_file_note(file, core);
        }
    }
    phdrs->p_filesz = ftell(file) - phdrs->p_offset;
    for (int i = 0; i < core->area_count; i++) {
        const struct made_area *area = &core->areas[i];
        phdrs[1 + i] = (Elf64_Phdr){PT_LOAD, area->flags,  ftell(file), area->start,
                                    0,       area->dumped, area->size,  MADE_PAGE};
        if (area->dumped)
            fwrite(area->bytes, area->dumped, 1, file);
    }
    rewind(file);
    fwrite(&header, sizeof header, 1, file);
    fwrite(phdrs, sizeof *phdrs, header.e_phnum, file);
    fflush(file);
}
