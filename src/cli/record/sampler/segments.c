/* Which file an address was loaded from, found without the loader's lock. */
#include "common/hex.h"
#include "elf/note.h"
#include "sampler.h"

#include <fcntl.h>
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
    bool is_resident;
    uint64_t stamp; /* of a resident */
};

char program_path[PATH_MAX], program_name[];
bool is_go_program;

/* What was loaded at the start, and so never goes away. */
static struct object residents[MAX_RESIDENTS];
static size_t resident_count;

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

static struct span find_build_id(const struct object *object)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *notes = &object->headers[i];

        if (notes->p_type != PT_NOTE || !find_load(object, notes->p_vaddr, notes->p_filesz))
            continue;

        struct span bytes = {(const uint8_t *)(object->bias + notes->p_vaddr), notes->p_filesz, 0};
        struct span id = usp_elf_notes_build_id(bytes, notes->p_align);

        if (id.size && id.size <= MAX_BUILD_ID)
            return id;
    }
    return (struct span){0};
}

/* Older C libraries have no stat that a preloaded library could call. */
static bool get_status(const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0;
}

static uint64_t stamp_at(const char *path)
{
    struct stat status;

    return get_status(path, &status) ? stamp_of(&status) : 0;
}

uint32_t pid_namespace_inode(void)
{
    struct stat status;

    return get_status("/proc/self/ns/pid", &status) ? (uint32_t)status.st_ino : 0;
}

static int add_resident(struct dl_phdr_info *info, size_t size, void *arg)
{
    struct object *object = &residents[resident_count];

    (void)size;
    (void)arg;
    *object = (struct object){UINT64_MAX,
                              0,
                              info->dlpi_addr,
                              info->dlpi_phdr,
                              info->dlpi_phnum,
                              resident_count ? info->dlpi_name : program_path,
                              true,
                              0};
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
    if (!find_build_id(object).size)
        object->stamp = stamp_at(object->path);
    return ++resident_count == MAX_RESIDENTS;
}

void segments_start(void)
{
    const char *given = (const char *)getauxval(AT_EXECFN);
    const char *slash = given ? strrchr(given, '/') : NULL;

    /* Without AT_BASE the loader was run as the command, and /proc names the loader. */
    if (!getauxval(AT_BASE) || readlink("/proc/self/exe", program_path, PATH_MAX - 1) < 0)
        store_path(program_path, PATH_MAX, given ? given : "program", true);
    /* As the kernel names it: after a script or a link, not what they lead to. */
    if (given)
        strncpy(program_name, slash ? slash + 1 : given, sizeof program_name - 1);
    dl_iterate_phdr(add_resident, NULL);
    is_go_program = is_in_go_module(residents[0].start);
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
    object->is_resident = false;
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

bool is_in_go_module(uint64_t address)
{
    struct object object;

    if (!find_object(address, &object))
        return false;
    for (size_t i = 0; i < object.header_count; i++) {
        const Elf64_Phdr *header = &object.headers[i];

        if (header->p_type == PT_NOTE && find_load(&object, header->p_vaddr, header->p_filesz) &&
            has_go_note((const void *)(object.bias + header->p_vaddr), header->p_filesz))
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

/* Whether the file has been replaced since it was loaded. */
static bool is_deleted(const struct segment *segment)
{
    static const char mark[] = " (deleted)";
    char link[64], name[PATH_MAX];
    char *end = put_hex(stpcpy(link, "/proc/self/map_files/"), segment->start);

    *put_hex(stpcpy(end, "-"), segment->start + segment->size) = '\0';

    ssize_t start = readlink(link, name, sizeof name) - (ssize_t)strlen(mark);

    return start > 0 && memcmp(name + start, mark, strlen(mark)) == 0;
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

    struct span id = find_build_id(&object);

    segment->build_id_size = id.size;
    if (id.size)
        memcpy(segment->build_id, id.data, id.size);
    else if (object.is_resident)
        segment->stamp = object.stamp;
    else if (!is_deleted(segment))
        segment->stamp = stamp_at(object.path);
    return path_size != 0;
}
