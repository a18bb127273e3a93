/* Which file an address was loaded from, found without the loader's lock. */
#include "elf/note.h"
#include "sampler.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_RESIDENTS = 512, PAGE = 4096 };

struct object {
    uint64_t start, end, bias;
    const Elf64_Phdr *headers;
    size_t header_count;
    const char *path;
};

char program_path[PATH_MAX];

/* What was loaded at the start, and so never goes away. */
static struct object residents[MAX_RESIDENTS];
static size_t resident_count;

static int add_resident(struct dl_phdr_info *info, size_t size, void *arg)
{
    struct object *object = &residents[resident_count];

    (void)size;
    (void)arg;
    *object = (struct object){UINT64_MAX,       0,
                              info->dlpi_addr,  info->dlpi_phdr,
                              info->dlpi_phnum, resident_count ? info->dlpi_name : program_path};
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *header = &object->headers[i];

        if (header->p_type != PT_LOAD)
            continue;
        if (object->start == UINT64_MAX)
            object->start = object->bias + header->p_vaddr;
        object->end = object->bias + header->p_vaddr + header->p_memsz;
    }
    if (object->start == getauxval(AT_SYSINFO_EHDR))
        object->path = "";
    return ++resident_count == MAX_RESIDENTS;
}

void segments_start(void)
{
    const char *given = (const char *)getauxval(AT_EXECFN);

    /* Without AT_BASE the loader was run as the command, and /proc names the loader. */
    if (!getauxval(AT_BASE) || readlink("/proc/self/exe", program_path, PATH_MAX - 1) < 0)
        store_path(program_path, PATH_MAX, given ? given : "program", true);
    dl_iterate_phdr(add_resident, NULL);
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE
#pragma weak _dl_find_object

static bool find_opened(uint64_t address, struct object *object)
{
    struct dl_find_object found;

    if (!_dl_find_object || _dl_find_object((void *)address, &found) != 0)
        return false;

    const Elf64_Ehdr *elf = found.dlfo_map_start;

    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > PAGE)
        return false;
    object->bias = found.dlfo_link_map->l_addr;
    object->headers = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
    object->header_count = elf->e_phnum;
    object->path = found.dlfo_link_map->l_name;
    return true;
}
#else
/* Without _dl_find_object, the collector looks up what dlopen loaded in the live process. */
static bool find_opened(uint64_t address, struct object *object)
{
    (void)address;
    (void)object;
    return false;
}
#endif

static bool find_object(uint64_t address, struct object *object)
{
    for (size_t i = 0; i < resident_count; i++) {
        if (address >= residents[i].start && address < residents[i].end) {
            *object = residents[i];
            return true;
        }
    }
    return find_opened(address, object);
}

static const Elf64_Phdr *find_load(const struct object *object, uint64_t vaddr, uint64_t size)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *header = &object->headers[i];

        if (header->p_type == PT_LOAD && size <= header->p_filesz &&
            vaddr - header->p_vaddr <= header->p_filesz - size)
            return header;
    }
    return NULL;
}

static void copy_build_id(const struct object *object, const Elf64_Phdr *notes,
                          struct segment *segment)
{
    struct span bytes = {(const uint8_t *)(object->bias + notes->p_vaddr), notes->p_filesz, 0};
    struct span id = usp_elf_notes_build_id(bytes, notes->p_align);

    if (id.size && id.size <= MAX_BUILD_ID) {
        segment->build_id_size = id.size;
        memcpy(segment->build_id, id.data, id.size);
    }
}

bool is_in_go_module(uint64_t address)
{
    static const char type_and_name[] = {4, 0, 0, 0, 'G', 'o', 0, 0}; /* of Go's own build-id */
    struct object object;

    if (!find_object(address, &object))
        return false;
    for (size_t i = 0; i < object.header_count; i++) {
        const Elf64_Phdr *header = &object.headers[i];

        if (header->p_type == PT_NOTE && find_load(&object, header->p_vaddr, header->p_filesz) &&
            memmem((const void *)(object.bias + header->p_vaddr), header->p_filesz, type_and_name,
                   sizeof type_and_name))
            return true;
    }
    return false;
}

size_t store_path(char *to, size_t room, const char *path, bool absolute)
{
    size_t length = strlen(path), used = 0;

    if (absolute && path[0] != '/') {
        long size = syscall(SYS_getcwd, to, room);

        if (size > 0) {
            used = size;
            to[used - 1] = '/';
        }
    }

    size_t size = padded(used + length + 1);

    if (size > room)
        return 0;
    strncpy(to + used, path, size - used);
    return size;
}

bool segment_at(uint64_t address, struct segment *segment, size_t room)
{
    struct object object;

    if (room <= sizeof *segment || !find_object(address, &object))
        return false;

    const Elf64_Phdr *load = find_load(&object, address - object.bias, 1);

    if (!load)
        return false;

    size_t lead = load->p_vaddr % PAGE;
    size_t path_size =
        store_path(segment->path, room - sizeof *segment, object.path, object.path[0]);

    *segment = (struct segment){.start = object.bias + load->p_vaddr - lead,
                                .size = (lead + load->p_filesz + PAGE - 1) / PAGE * PAGE,
                                .offset = load->p_offset - lead,
                                .length = sizeof *segment + path_size};
    for (size_t i = 0; i < object.header_count; i++) {
        const Elf64_Phdr *header = &object.headers[i];

        if (header->p_type == PT_NOTE && find_load(&object, header->p_vaddr, header->p_filesz))
            copy_build_id(&object, header, segment);
    }
    return path_size != 0;
}
