/* The calls of unspool.h for source lines. */
#include <errno.h>

#include "common/checkers.h"
#include "image/decompressors.h"
#include "local/loader.h"
#include "local/source.h"
#include "remote/source.h"

struct visitor {
    unspool_source_fn *visit;
    void *arg;
    unsigned muted;
};

/* The program's own code is checked as usual. */
static int visit_in_view(void *arg, const struct unspool_source *source)
{
    const struct visitor *visitor = arg;
    note_result(source, sizeof *source);
    note_result(source->build_id, source->build_id_size);
    note_text(source->name);
    note_text(source->file);
    note_text(source->module);
    note_text(source->symbol);
    usp_checkers_unmute(visitor->muted);
    int result = visitor->visit(visitor->arg, source);
    usp_checkers_mute(visitor->muted);
    return result;
}

int unspool_lookup(const void *address, unspool_source_fn *visit, void *arg)
{
    MUTE_SANITIZERS();
    struct visitor visitor = {visit, arg, muted};
    return visit ? usp_local_source((uintptr_t)address, visit_in_view, &visitor) : -EINVAL;
}

int unspool_space_lookup(const unspool_space *space, uint64_t address, unspool_source_fn *visit,
                         void *arg)
{
    MUTE_SANITIZERS();
    struct visitor visitor = {visit, arg, muted};
    return space && visit ? usp_remote_source(space, address, visit_in_view, &visitor) : -EINVAL;
}

int unspool_distrust_heap(int is_distrusted)
{
    return usp_loader_distrust_heap(is_distrusted);
}

int unspool_set_debug_path(const char *directories)
{
    MUTE_SANITIZERS();
    int error = usp_debug_path_set(directories);
    if (!error)
        usp_modules_drop_all_data();
    return error;
}

int unspool_load_decompressors(void)
{
    static const int lacks[] = {-UNSPOOL_ENOZLIB, -UNSPOOL_ENOZSTD, -UNSPOOL_ENOLZMA};
    int error = 0;
    usp_decompressors_forget_missing();
    for (size_t i = 0; i < COUNT_OF(lacks); i++)
        if (!usp_decompressor_load(lacks[i]) && !error)
            error = lacks[i];
    return error;
}
