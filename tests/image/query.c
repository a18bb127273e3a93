/* Answers questions about an image, for scripts to compare with binutils' answers.
 *
 *   query names|fdes|offsets file|bytes|loaded PATH [ROOT]
 *
 * Each line of input is a hexadecimal address or offset. "loaded" opens the image with dlopen and
 * reads its memory alone. Under ROOT, PATH is what the image's own process would call it. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/checked.h"
#include "elf/layout.h"
#include "image/symbols.h"
#include "image/tables.h"
#include "local/host.h"

static size_t read_self(void *unused, uint64_t address, void *buffer, size_t size)
{
    (void)unused;
    return usp_checked_copy(buffer, address, size);
}

static int open_image(struct image_file *source, const char *how, const char *path)
{
    if (!strcmp(how, "loaded")) {
        struct link_map *map;
        void *library = dlopen(path, RTLD_LAZY);
        if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
            return -UNSPOOL_ENOTELF;
        return usp_elf_open_loaded(&source->elf, read_self, NULL, map->l_addr);
    }
    int error = usp_image_file_open(source, path);
    if (error || !strcmp(how, "file"))
        return error;
    struct pages bytes;
    error = usp_image_copy(&bytes, &source->elf, (struct elf_extent){.size = source->elf.size});
    return error ? error : usp_elf_open_bytes(&source->elf, bytes.data, bytes.size);
}

static bool next_question(uint64_t *address)
{
    char line[4096];
    if (!fgets(line, sizeof line, stdin))
        return false;
    *address = strtoull(line, NULL, 16);
    return true;
}

static int answer_names(const struct elf_file *image, const struct origin *origin)
{
    struct symbol_index names;
    struct symbol symbol;
    int error = usp_symbols_load(&names, image, origin, &HOST->plt);
    for (uint64_t address; !error && next_question(&address);) {
        if (usp_symbols_find(&names, address, &symbol))
            printf("%s %" PRIx64 " %" PRIu64 "\n", symbol.name, symbol.start, symbol.size);
        else
            puts("-");
    }
    return error;
}

static int answer_fdes(const struct elf_file *image, const struct origin *origin)
{
    struct frames eh_frame, debug_frame;
    struct frame_records records;
    struct dwarf_fde fde, fetched;
    int error = usp_frames_load_eh(&eh_frame, image);
    if (!error)
        error = usp_frames_load_debug(&debug_frame, image, origin);
    for (uint64_t address; !error && next_question(&address);) {
        bool is_found = !usp_dwarf_index_find(&eh_frame.index, address, &fde);
        if (usp_frames_fetch(image, address, &records, &fetched) &&
            (is_found ? fetched.fde_record.address != fde.fde_record.address
                      : fetched.start <= address && address < fetched.end))
            puts("another FDE was fetched");
        else if (is_found || !usp_dwarf_index_find(&debug_frame.index, address, &fde))
            printf("%016" PRIx64 " %016" PRIx64 "\n", fde.start, fde.end);
        else
            puts("-");
    }
    return error;
}

static int answer_offsets(const struct elf_file *image)
{
    struct elf_layout layout;
    if (!usp_elf_layout(image, &layout))
        return -UNSPOOL_ENOTELF;
    for (uint64_t offset, address; next_question(&offset);) {
        if (usp_elf_layout_address(&layout, offset, &address))
            printf("%016" PRIx64 "\n", address);
        else
            puts("-");
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    struct origin origin = {argv[4], argv[3]};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", origin.root ? origin.root : "", origin.path);

    struct image_file source;
    int error = open_image(&source, argv[2], path);
    if (!error)
        error = !strcmp(argv[1], "names")  ? answer_names(&source.elf, &origin)
                : !strcmp(argv[1], "fdes") ? answer_fdes(&source.elf, &origin)
                                           : answer_offsets(&source.elf);
    if (error)
        fprintf(stderr, "%s: error %d\n", path, error);
    return error != 0;
}
