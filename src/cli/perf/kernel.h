/* Frames in the recorded kernel, named from kallsyms. */
#pragma once
#include "cli/perf/files.h"
#include "cli/profile/symlist.h"

/* Set the first two fields, and zero the rest. */
struct kernel {
    struct profile *profile;
    const struct files *files;

    struct kernel_region *regions; /* the image and its modules */
    size_t region_count, region_capacity;
    struct build_id build_id;
    char *anchor; /* a symbol whose recorded address is known, to undo KASLR */
    uint64_t anchor_address;

    bool searched;
    struct symlist symbols; /* empty if none fit */
    uint64_t slide;         /* from a recorded address to one in `symbols` */

    struct intern addresses;
    uint32_t *frames; /* numbered as `addresses` */
    size_t frame_capacity;
};

void kernel_map(struct kernel *kernel, const struct mapping_record *mapping);

/* The profile's frame for an instruction. */
uint32_t kernel_frame(struct kernel *kernel, uint64_t address);

void kernel_free(struct kernel *kernel);
