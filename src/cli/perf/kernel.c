#include "cli/perf/kernel.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdlib.h>

static const char image_name[] = "[kernel.kallsyms]";

struct kernel_region {
    uint64_t start, size;
    char *path; /* null for the image */
};

void kernel_map(struct kernel *kernel, const struct mapping_record *mapping)
{
    /* perf names the image's mapping after a symbol, and gives that one's address as the offset. */
    bool image = strncmp(mapping->path, image_name, strlen(image_name)) == 0;
    if (image && !kernel->anchor) {
        kernel->anchor = xstrdup(mapping->path + strlen(image_name));
        kernel->anchor_address = mapping->offset;
        kernel->build_id = mapping->build_id;
    }
    kernel->regions = xreserve(kernel->regions, &kernel->region_capacity, kernel->region_count + 1,
                               sizeof *kernel->regions);
    kernel->regions[kernel->region_count++] = (struct kernel_region){
        mapping->start, mapping->size, image ? NULL : xstrdup(mapping->path)};
}

static bool is_running(const struct build_id *id)
{
    uint8_t bytes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    if (!file)
        return false;
    struct span notes = {bytes, fread(bytes, 1, sizeof bytes, file), 0};
    fclose(file);
    struct span running = usp_elf_notes_build_id(notes, 4);
    return is_recorded_build_id(id, running.data, running.size);
}

/* Keeps the list if it is the first that fits, or if it comes from the recorded boot. */
static void try_symbols(struct kernel *kernel, const char *path)
{
    if (kernel->symbols.count && kernel->slide == 0)
        return;
    struct symlist list = {0};
    symlist_read_kallsyms(&list, path);
    uint64_t address = symlist_address(&list, kernel->anchor);
    if (address && (!kernel->symbols.count || address == kernel->anchor_address)) {
        symlist_free(&kernel->symbols);
        kernel->symbols = list;
        kernel->slide = address - kernel->anchor_address;
    } else {
        symlist_free(&list);
    }
}

/* Without KASLR all kernels start at one address, but no two builds end at one. */
static bool is_recorded_boot(const struct kernel *kernel)
{
    uint64_t end = symlist_address(&kernel->symbols, "_etext");
    for (size_t i = 0; end && kernel->slide == 0 && i < kernel->region_count; i++)
        if (!kernel->regions[i].path && kernel->regions[i].start + kernel->regions[i].size == end)
            return true;
    return false;
}

static void search_symbols(struct kernel *kernel)
{
    const struct recording *recording = kernel->files->recording;
    kernel->searched = true;
    if (!kernel->build_id.size)
        kernel->build_id = recording_build_id(recording, image_name);
    if (!kernel->anchor_address)
        return;
    if (kernel->build_id.size) {
        char *path = files_cache_path(kernel->files, &kernel->build_id, "kallsyms");
        try_symbols(kernel, path);
        free(path);
    }
    if (kernel->build_id.size ? is_running(&kernel->build_id)
                              : !kernel->files->symfs && recording_is_of_this_release(recording))
        try_symbols(kernel, "/proc/kallsyms");
    if (!kernel->build_id.size && !recording->os_release && !is_recorded_boot(kernel)) {
        symlist_free(&kernel->symbols);
        kernel->symbols = (struct symlist){0};
    }
}

static const struct kernel_region *region_at(const struct kernel *kernel, uint64_t address)
{
    for (size_t i = kernel->region_count; i-- > 0;)
        if (address - kernel->regions[i].start < kernel->regions[i].size)
            return &kernel->regions[i];
    return NULL;
}

static uint32_t add_mapping(const struct kernel *kernel, const struct kernel_region *region)
{
    char *build_id = hex_text(kernel->build_id.bytes, region->path ? 0 : kernel->build_id.size);
    struct profile_mapping mapping = {.start = region->start, .size = region->size};
    mapping.path = profile_add_string(kernel->profile, region->path ? region->path : image_name);
    mapping.build_id = profile_take_string(kernel->profile, build_id);
    return profile_add_mapping(kernel->profile, &mapping);
}

static uint32_t look_up(struct kernel *kernel, uint64_t address)
{
    if (!kernel->searched)
        search_symbols(kernel);
    const struct kernel_region *region = region_at(kernel, address);
    struct profile_frame frame = {.address = address,
                                  .mapping = region ? add_mapping(kernel, region) : NO_ID,
                                  .symbol = NO_ID};

    /* From one boot to the next the image moves as a whole, but each module moves on its own. */
    bool comparable = kernel->slide == 0 || (region && !region->path);
    const char *symbol =
        comparable ? symlist_name(&kernel->symbols, address + kernel->slide, NULL) : NULL;
    if (symbol) {
        frame.name = frame.symbol = profile_add_string(kernel->profile, symbol);
    } else {
        const char *module = region && region->path ? base_name(region->path) : "[kernel]";
        uint64_t offset = region && region->path ? address - region->start : address;
        frame.name = profile_take_string(kernel->profile, xformat("%s+0x%" PRIx64, module, offset));
    }
    return profile_add_frame(kernel->profile, &frame);
}

uint32_t kernel_frame(struct kernel *kernel, uint64_t address)
{
    uint32_t known = kernel->addresses.count;
    uint32_t index = intern_add(&kernel->addresses, &address, sizeof address);
    if (index == known) {
        kernel->frames =
            xreserve(kernel->frames, &kernel->frame_capacity, index + 1, sizeof *kernel->frames);
        kernel->frames[index] = look_up(kernel, address);
    }
    return kernel->frames[index];
}

void kernel_free(struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->region_count; i++)
        free(kernel->regions[i].path);
    free(kernel->regions);
    free(kernel->anchor);
    free(kernel->frames);
    symlist_free(&kernel->symbols);
    intern_free(&kernel->addresses);
}
