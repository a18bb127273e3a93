/* The loader's list of modules, as debuggers read it. Another thread may free an entry under us, so
 * every read is checked, and an entry is believed only once the ELF headers agree with it. */
#include "local/linkmap.h"

#include "common/checked.h"
#include "common/hash.h"
#include "common/sys.h"

/* musl's dlclose does nothing. */
#ifdef __GLIBC__
#define CAN_UNLOAD true
#else
#define CAN_UNLOAD false
#endif

/* Bounds on following a list that is corrupt, or being changed. */
enum { WALKS_MAX = 16, LINKS_MAX = 1 << 14, NAMESPACES_MAX = 16 };

/* How far to look for an ELF header below .dynamic, in a library that was linked for a fixed
 * address; and for program headers above the place that their file offset suggests. */
enum { HEADER_PAGES = 1 << 16, MOVED_PAGES = 1 << 14 };

/* The public start of struct link_map, and struct r_debug with the link that glibc 2.35 added. */
struct link {
    uint64_t bias, name, dynamic, next, previous;
};

struct rendezvous {
    int32_t version;
    uint64_t first;
    uint64_t breakpoint, state, loader;
    uint64_t next_namespace; /* from version 2 */
};

/* A static program that calls dlopen has this, but no dynamic section to point to it. */
extern const struct rendezvous _r_debug __attribute__((weak, visibility("default")));

static bool fetch(void *buffer, uint64_t address, size_t size)
{
    return usp_checked_copy(buffer, address, size) == size;
}

static bool read_header(uint64_t address, Elf64_Ehdr *header)
{
    return fetch(header, address, sizeof *header) && !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
           header->e_phentsize == sizeof(Elf64_Phdr);
}

/* Takes the program headers at `phdrs` for those of the module whose ELF header is at `base`, and
 * fills it in. True if they put its dynamic section at `dynamic`. */
static bool read_phdrs(uint64_t base, uint64_t phdrs, uint16_t count, uint64_t dynamic,
                       struct loaded *module)
{
    uint64_t start = UINT64_MAX, end = 0, bias = 0, stated = 0;
    Elf64_Phdr batch[4];
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *phdr = &batch[i % COUNT_OF(batch)];
        if (phdr == batch &&
            !fetch(batch, phdrs + i * sizeof *phdr, MIN(COUNT_OF(batch), count - i) * sizeof *phdr))
            return false;
        if (phdr->p_type == PT_DYNAMIC)
            stated = phdr->p_vaddr;
        if (phdr->p_type != PT_LOAD)
            continue;
        if (!end)
            bias = base - (phdr->p_vaddr - phdr->p_offset);
        start = MIN(start, phdr->p_vaddr);
        end = MAX(end, phdr->p_vaddr + phdr->p_memsz);
    }
    *module = (struct loaded){.start = bias + start,
                              .end = bias + end,
                              .bias = bias,
                              .phdrs = (const Elf64_Phdr *)phdrs,
                              .phdr_count = count};
    return end && bias + stated == dynamic;
}

static bool read_module(uint64_t base, uint64_t dynamic, struct loaded *module)
{
    Elf64_Ehdr header;
    if (!read_header(base, &header) || header.e_phoff % 8)
        return false;
    /* patchelf moves the program headers to a last segment, whose address may be any number of
     * pages above its file offset. */
    uint64_t phdrs = base + header.e_phoff;
    for (int left = header.e_phoff < PAGE_BYTES ? 1 : MOVED_PAGES; left--; phdrs += PAGE_BYTES)
        if (read_phdrs(base, phdrs, header.e_phnum, dynamic, module))
            return true;
    return false;
}

static bool read_link(const struct link *link, struct loaded *module)
{
    if (!link->dynamic)
        return false;
    bool is_found = read_module(link->bias, link->dynamic, module);
    for (uint64_t page = page_down(link->dynamic), left = HEADER_PAGES;
         !is_found && left-- && usp_checked_probe(page); page -= PAGE_BYTES)
        is_found = read_module(page, link->dynamic, module);
    if (!is_found || module->bias != link->bias)
        return false;
    module->path = link->name ? (const char *)link->name : "";
    module->is_permanent = !CAN_UNLOAD;
    return true;
}

/* Modules do not overlap, so only two can hold an address: those whose dynamic sections are the
 * nearest on either side. */
struct neighbours {
    struct link above, below;
    uint64_t hash; /* of every link that was seen */
};

static void walk_namespace(uint64_t first, uint64_t address, struct neighbours *near)
{
    struct link link = {.next = first};
    for (int left = LINKS_MAX; left && link.next && fetch(&link, link.next, sizeof link); left--) {
        near->hash = hash_bytes(near->hash, &link, sizeof link);
        if (link.dynamic > address && link.dynamic - 1 < near->above.dynamic - 1)
            near->above = link;
        if (link.dynamic <= address && link.dynamic > near->below.dynamic)
            near->below = link;
    }
}

static void walk(uint64_t rendezvous, uint64_t address, struct neighbours *near)
{
    struct rendezvous debug;
    for (int left = NAMESPACES_MAX; left && rendezvous; left--) {
        size_t size = usp_checked_copy(&debug, rendezvous, sizeof debug);
        if (size < offsetof(struct rendezvous, breakpoint))
            return;
        walk_namespace(debug.first, address, near);
        rendezvous = size == sizeof debug && debug.version >= 2 ? debug.next_namespace : 0;
    }
}

/* DT_DEBUG comes first: a program that uses _r_debug has a stale copy of it. */
NOINLINE uint64_t usp_linkmap_rendezvous(void)
{
    struct loaded program;
    const Elf64_Dyn *entry =
        usp_loaded_program(&program) ? usp_loaded_dynamic(&program, DT_DEBUG, NULL) : NULL;
    return entry && entry->d_un.d_ptr ? entry->d_un.d_ptr : (uint64_t)&_r_debug;
}

bool usp_linkmap_find(uint64_t address, struct loaded *module)
{
    uint64_t rendezvous = usp_linkmap_rendezvous();
    /* A freed link may have hidden the rest of the list: "no" takes two walks that agree. */
    uint64_t last_hash = 0;
    struct loaded gap = {0};
    for (int left = WALKS_MAX; left; left--) {
        struct neighbours near = {0};
        walk(rendezvous, address, &near);
        if (near.hash == last_hash)
            break;
        /* Where a neighbour cannot be read, only the address itself is known to be in neither. */
        gap.start = near.below.dynamic ? address : 0;
        gap.end = near.above.dynamic ? address + 1 : UINT64_MAX;
        if (read_link(&near.above, module)) {
            if (address - module->start < module->end - module->start)
                return true;
            gap.end = module->start;
        }
        if (read_link(&near.below, module)) {
            if (address - module->start < module->end - module->start)
                return true;
            gap.start = module->end;
        }
        if (!CAN_UNLOAD)
            break;
        last_hash = near.hash;
    }
    *module = gap;
    return false;
}
