#include "cli/profile/spaces.h"
#include "cli/message.h"

#include <elf.h>
#include <sys/auxv.h>

unspool_space *new_space(const unspool_space *from)
{
    unspool_space *space;
    if ((from ? unspool_space_copy(from, &space) : unspool_space_new(&space)) != 0)
        die("out of memory");
    return space;
}

unspool_space *new_space_for(unsigned machine)
{
    unspool_space *space;
    return unspool_space_new_for(machine, &space) == 0 ? space : new_space(NULL);
}

int map_own_vdso(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!elf)
        return -UNSPOOL_ENOTELF;
    return unspool_space_map_bytes(space, start, size, offset, VDSO_NAME, elf,
                                   elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize);
}
