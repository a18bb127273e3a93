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
    int lack; /* 0, or the error that names a library without which the section was skipped */
};

/* These load .eh_frame (by its header, by its section, or by searching the segments for it) and
 * .debug_frame (from the image or from its debug file). An image without one gives empty frames.
 * They return 0, or an error for which usp_error_may_pass holds, with nothing to free. */
int usp_frames_load_eh(struct frames *frames, const struct elf_file *image);
int usp_frames_load_debug(struct frames *frames, const struct elf_file *image,
                          const struct origin *origin);

/* Gives pairs to an index that lacks the linker's table. */
int usp_frames_sort(struct frames *frames);

/* The memory that they hold. */
size_t usp_frames_bytes(const struct frames *frames);

/* Leaves them zeroed, and accepts zeroed ones. */
void usp_frames_free(struct frames *frames);

/* One FDE and its CIE. */
struct frame_records {
    uint8_t fde[2048], cie[128];
};

/* Reads only the FDE that .eh_frame_hdr lists for `address`, which may end before that address.
 * It points into `records`. False if only the whole of .eh_frame can tell. */
bool usp_frames_fetch(const struct elf_file *image, uint64_t address, struct frame_records *records,
                      struct dwarf_fde *fde);
