/* A module of this process, as its program headers describe it. Safe anywhere. */
#pragma once
#include <elf.h>

#include "dwarf/index.h"

struct loaded {
    uint64_t start, end; /* from the first segment to the end of the last */
    uint64_t bias;       /* run-time address minus ELF address */
    const Elf64_Phdr *phdrs;
    const char *path; /* the loader's name for it; empty for the program */
    uint16_t phdr_count;
    bool is_permanent; /* it can never be unloaded */
};

/* The first program header of that type, or null. */
const Elf64_Phdr *usp_loaded_phdr(const struct loaded *module, uint32_t type);

/* The header of the segment that holds `address`, or null. */
const Elf64_Phdr *usp_loaded_segment_phdr(const struct loaded *module, uint64_t address);

/* The segment with all of `flags` (PF_R, PF_X) that holds `address`; empty if there is none. */
struct span usp_loaded_segment(const struct loaded *module, uint64_t address, uint32_t flags);

/* Empty if the module has none. */
struct span usp_loaded_build_id(const struct loaded *module);

/* Fills in `start` and `end` from the program headers and the bias. */
void usp_loaded_measure(struct loaded *module);

/* Describes the module whose ELF header is at `address`, the start of a readable page. */
bool usp_loaded_from_header(uint64_t address, const char *path, struct loaded *module);

/* The two modules that the kernel loaded; false if it did not say where. */
bool usp_loaded_program(struct loaded *module);
bool usp_loaded_vdso(struct loaded *module);

/* The next entry with that tag in the dynamic section, after `previous` or from the start; or null.
 */
const Elf64_Dyn *usp_loaded_dynamic(const struct loaded *module, int64_t tag,
                                    const Elf64_Dyn *previous);

/* The run-time address that the first such entry points to, or 0. */
uint64_t usp_loaded_dynamic_address(const struct loaded *module, int64_t tag);

/* The module's .eh_frame, as .eh_frame_hdr leads to it; false if there is no such header. */
bool usp_loaded_index(const struct loaded *module, struct dwarf_index *index);

/* As getauxval, but it leaves errno alone. */
uint64_t usp_auxv(unsigned long type);

/* The kernel leaves the gaps between a program's segments free for other mappings. */
static inline bool loaded_holds(const struct loaded *module, uint64_t address)
{
    return address >= module->start && address < module->end &&
           usp_loaded_segment(module, address, 0).size;
}

/* From `address` to the end of its readable segment. */
static inline struct span loaded_bytes(const struct loaded *module, uint64_t address)
{
    return span_from(usp_loaded_segment(module, address, PF_R), address);
}
