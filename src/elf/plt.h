/* PLT stubs. Linkers disagree on their order and size, and do not always state it, so each stub is
 * known by its instructions. */
#pragma once
#include "common/reader.h"

struct plt_stub {
    uint64_t address;
    uint64_t target; /* the GOT slot that it jumps through, or if `is_lazy` an index in DT_JMPREL */
    uint8_t size;
    bool is_lazy; /* the half in .plt that calls the binder, of a stub in .plt.sec */
};

/* How one machine's stubs and their relocations are recognised. */
struct plt_format {
    /* Takes the next stub off `code`, skipping anything else. Other code can pass for one: a stub
     * is real if a relocation fills its slot. */
    bool (*next)(struct span *code, struct plt_stub *stub);
    /* Whether `code` starts with a stub, going by its bytes alone. */
    bool (*starts)(struct span code);
    uint32_t jump_slot, glob_dat, irelative; /* types of relocation */
};
