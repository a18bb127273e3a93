/* Finding .eh_frame in a segment when no header says where it is. Takes bytes, returns values. */
#pragma once
#include <elf.h>

#include "common/reader.h"

struct frame_chain {
    uint64_t code_start, code_end; /* the module's code, in the segment's kind of address */
    struct span found;
    size_t fde_count; /* of FDEs in `found` that describe that code */
};

/* Looks for a run of well-formed records, and keeps it if it has more such FDEs than the one that
 * `best` has: a program may carry other programs as data. */
void usp_eh_search(struct span segment, struct frame_chain *best);

/* Start with code_start at UINT64_MAX, and pass every program header. */
static inline void frame_chain_add_code(struct frame_chain *chain, const Elf64_Phdr *phdr,
                                        uint64_t bias)
{
    if (phdr->p_type == PT_LOAD && phdr->p_flags & PF_X) {
        chain->code_start = MIN(chain->code_start, bias + phdr->p_vaddr);
        chain->code_end = MAX(chain->code_end, bias + phdr->p_vaddr + phdr->p_memsz);
    }
}

static inline bool may_hold_eh_frame(const Elf64_Phdr *phdr)
{
    return phdr->p_type == PT_LOAD && (phdr->p_flags & (PF_R | PF_W)) == PF_R;
}
