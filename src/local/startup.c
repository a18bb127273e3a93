#include "local/startup.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>

#include "common/hash.h"

/* Any further ones are treated as if they could be unloaded, which is only slower. */
enum { MODULES_MAX = 512 };

static struct {
    _Atomic size_t count; /* release: pairs with the acquire in usp_startup_find */
    struct loaded modules[MODULES_MAX];
} startup;

struct survey {
    size_t count;
    struct {
        uint32_t file, soname;
    } names[MODULES_MAX];
};

/* A DT_NEEDED entry may be a path; the last component is enough to tell modules apart. */
static uint32_t name_hash(const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    return hash_bytes(0, name, strlen(name));
}

/* The next string of the dynamic section that has that tag, from entry *index on. */
static const char *dynamic_string(const struct loaded *module, int64_t tag, size_t *index)
{
    const Elf64_Phdr *header = usp_loaded_phdr(module, PT_DYNAMIC);
    if (!header)
        return NULL;
    const Elf64_Dyn *dynamic = (const Elf64_Dyn *)(module->bias + header->p_vaddr);
    while (dynamic[*index].d_tag != DT_NULL && dynamic[*index].d_tag != tag)
        ++*index;
    if (dynamic[*index].d_tag == DT_NULL)
        return NULL;
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_STRTAB)
            continue;
        /* glibc relocates the entry where it can write to it; musl never does. */
        uint64_t table = entry->d_un.d_ptr;
        table += table < module->start ? module->bias : 0;
        return (const char *)table + dynamic[(*index)++].d_un.d_val;
    }
    return NULL;
}

static int note_module(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct survey *survey = arg;
    struct loaded *module = &startup.modules[survey->count];
    *module = (struct loaded){.bias = info->dlpi_addr,
                              .phdrs = info->dlpi_phdr,
                              .phdr_count = info->dlpi_phnum,
                              .path = survey->count && info->dlpi_name ? info->dlpi_name : "",
                              .is_permanent = true};
    usp_loaded_measure(module);
    size_t index = 0;
    const char *soname = dynamic_string(module, DT_SONAME, &index);
    survey->names[survey->count].file = name_hash(module->path);
    survey->names[survey->count].soname = name_hash(soname ? soname : module->path);
    return ++survey->count == MODULES_MAX;
}

/* The list may hold modules that were dlopened before we ran. The start-up ones come first, and the
 * last of them is the last that the program needs, directly or not: preloads precede those. */
static size_t count_permanent(const struct survey *survey)
{
    size_t count = 1;
    for (size_t i = 0; i < count && count < survey->count; i++) {
        const char *needed;
        for (size_t at = 0; (needed = dynamic_string(&startup.modules[i], DT_NEEDED, &at));) {
            uint32_t name = name_hash(needed);
            size_t j = 0;
            while (j < survey->count && survey->names[j].file != name &&
                   survey->names[j].soname != name)
                j++;
            if (j < survey->count)
                count = MAX(count, j + 1);
        }
    }
    return count;
}

static uint64_t auxiliary_value(unsigned long type)
{
    int saved = errno;
    uint64_t value = getauxval(type);
    errno = saved;
    return value;
}

void usp_loader_list_permanent(void)
{
    struct survey survey;
    survey.count = 0;
    dl_iterate_phdr(note_module, &survey);
    /* In a namespace of dlmopen's, the list does not start with the program. */
    if (survey.count && (uintptr_t)startup.modules[0].phdrs == auxiliary_value(AT_PHDR))
        atomic_store_explicit(&startup.count, count_permanent(&survey), memory_order_release);
}

static bool describe_program(struct loaded *module)
{
    uint64_t phdrs = auxiliary_value(AT_PHDR);
    *module = (struct loaded){
        .phdrs = (const Elf64_Phdr *)phdrs, .phdr_count = auxiliary_value(AT_PHNUM), .path = ""};
    if (!phdrs)
        return false;
    const Elf64_Phdr *own = usp_loaded_phdr(module, PT_PHDR);
    /* A static program may have no PT_PHDR, but its headers follow the ELF header. */
    if (!own)
        return usp_loaded_from_header(phdrs & -(uint64_t)4096, "", module);
    module->bias = phdrs - own->p_vaddr;
    usp_loaded_measure(module);
    return true;
}

/* The kernel leaves the gaps between a program's segments free for other mappings. */
static bool holds(const struct loaded *module, uint64_t address)
{
    return address >= module->start && address < module->end &&
           usp_loaded_segment(module, address, 0).size;
}

bool usp_startup_find(uint64_t address, struct loaded *module)
{
    size_t count = atomic_load_explicit(&startup.count, memory_order_acquire);
    for (size_t i = 0; i < count; i++) {
        if (holds(&startup.modules[i], address)) {
            *module = startup.modules[i];
            return true;
        }
    }
    if (count > 1)
        return false;

    uint64_t vdso = auxiliary_value(AT_SYSINFO_EHDR);
    bool found =
        (!count && describe_program(module) && holds(module, address)) ||
        (vdso && usp_loaded_from_header(vdso, "linux-vdso.so.1", module) && holds(module, address));
    module->is_permanent = true;
    return found;
}
