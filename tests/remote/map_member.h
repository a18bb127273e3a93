/* A loader for a library that lies inside a bigger file, and needs no relocation. */
#pragma once
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/host.h"

enum { MEMBER_ROOM = 16 * LARGEST_PAGE };

/* Maps the library at `base` in the file, at `place` unless that is null. Returns its entry point.
 */
static inline void *map_member(const char *path, off_t base, char *place)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr phdrs[16];
    } head;
    int fd = open(path, O_RDONLY);
    place = mmap(place, MEMBER_ROOM, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
    if (pread(fd, &head, sizeof head, base) != sizeof head)
        exit(1);
    for (const Elf64_Phdr *phdr = head.phdrs; phdr < head.phdrs + head.header.e_phnum; phdr++) {
        size_t lead = phdr->p_vaddr % getpagesize();
        int access = PROT_READ | (phdr->p_flags & PF_X ? PROT_EXEC : 0);
        if (phdr->p_type == PT_LOAD && phdr->p_filesz &&
            mmap(place + phdr->p_vaddr - lead, lead + phdr->p_filesz, access,
                 MAP_PRIVATE | MAP_FIXED, fd, base + (off_t)(phdr->p_offset - lead)) == MAP_FAILED)
            exit(1);
    }
    close(fd);
    return place + head.header.e_entry;
}
