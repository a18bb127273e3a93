/* The unwind tables of an ELF image, copied into our own pages. All addresses are ELF addresses.
 * Safe anywhere; once loaded they never change, so any number of threads may search them. */
#pragma once
#include "common/pages.h"
#include "dwarf/index.h"
#include "image/debugfile.h"

/* One section of FDEs, and the pages that its index points into. */
struct frames {
    struct dwarf_index index;
    struct pages section, hdr, pairs;
};

struct tables {
    struct frames eh_frame, debug_frame;
};

/* Loads .eh_frame (by its header, by its section, or by searching the segments for it) and
 * .debug_frame (from the image or from its debug file). An image that has neither gives empty
 * tables. Returns 0, or an error for which usp_error_may_pass holds, with nothing to free. */
int usp_tables_load(struct tables *tables, const struct elf_file *image,
                    const struct origin *origin);

/* The steps of usp_tables_load, for a module whose .eh_frame needs no copy. usp_frames_sort gives
 * pairs to an index that lacks the linker's table. */
int usp_frames_sort(struct frames *frames);
int usp_frames_load_debug(struct frames *frames, const struct elf_file *image,
                          const struct origin *origin);
void usp_frames_free(struct frames *frames);

/* Returns END_NONE, UNSPOOL_END_NO_INFO or UNSPOOL_END_BAD_INFO. The FDE points into the tables. */
enum unspool_end usp_tables_find(const struct tables *tables, uint64_t address,
                                 struct dwarf_fde *fde);

/* The memory that they hold. */
size_t usp_tables_bytes(const struct tables *tables);

/* Leaves them zeroed, and accepts zeroed ones. */
void usp_tables_free(struct tables *tables);
