/* The modules loaded in this process. Safe anywhere. */
#pragma once
#include <elf.h>

#include "common/reader.h"

struct loaded {
    uint64_t start, end; /* from the first segment to the end of the last */
    uint64_t bias;       /* run-time address minus ELF address */
    const Elf64_Phdr *phdrs;
    const char *path; /* the loader's name for it; empty for the program */
    uint16_t phdr_count;
    bool is_permanent; /* it can never be unloaded */
};

/* Nothing pins a module that is not permanent: it stays only while a live frame is in it. */
bool usp_loader_find(uint64_t address, struct loaded *module);

/* The first program header of that type, or null. */
const Elf64_Phdr *usp_loaded_phdr(const struct loaded *module, uint32_t type);

/* The segment with all of `flags` (PF_R, PF_X) that holds `address`; empty if there is none. */
struct span usp_loaded_segment(const struct loaded *module, uint64_t address, uint32_t flags);

/* Empty if the module has none. */
struct span usp_loaded_build_id(const struct loaded *module);

/* Fills in `start` and `end` from the program headers and the bias. */
void usp_loaded_measure(struct loaded *module);

/* Describes the module whose ELF header is at `address`, the start of a readable page. */
bool usp_loaded_from_header(uint64_t address, const char *path, struct loaded *module);

/* The start of the first page of the module at `address`, or 0. For a module that is not
 * permanent, this is much quicker than usp_loader_find. */
uint64_t usp_loader_base(uint64_t address);
