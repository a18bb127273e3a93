/* Samples through libunwind's remote interface, with accessors that behave as perf's do. */
#include "remote.h"
#include "unw.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

/* unw_dyn_info_t of libunwind 1.6 to 1.8, for a remote table. */
struct table_info {
    void *next, *previous;
    uint64_t start_ip, end_ip, gp;
    int32_t format, padding;
    uint64_t load_offset, name, segbase, table_length, table_data;
};

enum { FORMAT_REMOTE_TABLE = 2, ACCESSOR_SLOTS = 11 };

struct calls {
    void *(*create_addr_space)(void *const *accessors, int byte_order);
    int (*set_caching_policy)(void *space, int policy);
    int (*init_remote)(struct unw_cursor *cursor, void *space, void *arg);
    unw_step_fn *step;
    unw_get_reg_fn *get_reg;
    int (*search_unwind_table)(void *space, uint64_t ip, struct table_info *table, void *info,
                               int need_unwind_info, void *arg);
};

struct request {
    const struct calls *calls;
    const struct sample *sample;
};

static int find_proc_info(void *space, uint64_t ip, void *info, int need_unwind_info, void *arg)
{
    const struct mapping *map = mapping_at(ip);
    if (!map)
        return -UNW_EINVAL;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)map->file;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(map->file + header->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_GNU_EH_FRAME)
            continue;
        /* Every linker writes 4 bytes of encodings, then a 32-bit pointer and a 32-bit count. */
        uint32_t count;
        memcpy(&count, map->file + segment->p_offset + 8, sizeof count);
        uint64_t index = segment->p_vaddr + (header->e_type == ET_DYN ? map->base : 0);
        struct table_info table = {.start_ip = map->start,
                                   .end_ip = map->end,
                                   .format = FORMAT_REMOTE_TABLE,
                                   .segbase = index,
                                   .table_length = count,
                                   .table_data = index + 12};
        const struct request *request = arg;
        return request->calls->search_unwind_table(space, ip, &table, info, need_unwind_info, arg);
    }
    return -UNW_ENOINFO;
}

static int access_mem(void *space, uint64_t address, uint64_t *value, int write, void *arg)
{
    (void)space;
    if (!write && sample_read(((const struct request *)arg)->sample, address, value))
        return 0;
    const struct mapping *map = mapping_at(address);
    uint64_t offset = map ? address - map->start + map->offset : 0;
    if (write || !map || offset + sizeof *value > map->file_size)
        return -UNW_EINVAL;
    memcpy(value, map->file + offset, sizeof *value);
    return 0;
}

static int access_reg(void *space, int number, uint64_t *value, int write, void *arg)
{
    (void)space;
    if (write || number < 0 || number >= UNSPOOL_REG_COUNT)
        return -UNW_EINVAL;
    *value = ((const struct request *)arg)->sample->regs[number];
    return 0;
}

/* Stands for each accessor that perf does not implement. */
static int no_information(void)
{
    return -UNW_ENOINFO;
}

static void *symbol(void *handle, const char *name)
{
    void *found = handle ? dlsym(handle, name) : NULL;
    if (!found)
        job_fail("%s", dlerror());
    return found;
}

/* The library needs its own sibling, libunwind.so.8, and the check loads two such pairs: each gets
 * a namespace. */
static void *load(const char *library)
{
    char sibling[PATH_MAX];
    snprintf(sibling, sizeof sibling, "%.*s/libunwind.so.8", (int)(strrchr(library, '/') - library),
             library);
    void *handle = dlmopen(LM_ID_NEWLM, sibling, RTLD_NOW);
    Lmid_t namespace;
    if (handle && !dlinfo(handle, RTLD_DI_LMID, &namespace))
        handle = dlmopen(namespace, library, RTLD_NOW);
    struct calls *calls = job_allocate(1, sizeof *calls);
    calls->create_addr_space = symbol(handle, "_Ux86_64_create_addr_space");
    calls->set_caching_policy = symbol(handle, "_Ux86_64_set_caching_policy");
    calls->init_remote = symbol(handle, "_Ux86_64_init_remote");
    calls->step = symbol(handle, "_Ux86_64_step");
    calls->get_reg = symbol(handle, "_Ux86_64_get_reg");
    calls->search_unwind_table = symbol(handle, "_Ux86_64_dwarf_search_unwind_table");
    return calls;
}

static void *new_space(const void *loaded)
{
    static void *const accessors[ACCESSOR_SLOTS] = {find_proc_info, no_information, no_information,
                                                    access_mem,     access_reg,     no_information,
                                                    no_information, no_information};
    const struct calls *calls = loaded;
    void *space = calls->create_addr_space(accessors, 0);
    if (!space || calls->set_caching_policy(space, UNW_CACHE_GLOBAL))
        job_fail("unw_create_addr_space failed");
    return space;
}

static int unwind(const void *loaded, void *space, const struct sample *sample, uint64_t *ips,
                  int max)
{
    const struct calls *calls = loaded;
    struct request request = {calls, sample};
    struct unw_cursor cursor;
    if (calls->init_remote(&cursor, space, &request))
        return 0;
    int depth = 0;
    do {
        calls->get_reg(&cursor, UNW_IP, &ips[depth++]);
    } while (depth < max && calls->step(&cursor) > 0);
    return depth;
}

const struct unwinder accessor_unwinder = {load, new_space, unwind};
