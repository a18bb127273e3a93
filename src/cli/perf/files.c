#include "cli/perf/files.h"
#include "cli/alloc.h"
#include "cli/escape.h"
#include "cli/profile/spaces.h"
#include "common/compiler.h"

#include <stdlib.h>

enum { PROBE_ADDRESS = 0x10000, PROBE_SIZE = 0x1000 };

/* A null path is this process's own vDSO. A build-id that perf has cut is made whole. */
static bool is_usable(const struct files *files, const char *path, struct build_id *id)
{
    unspool_space *space = new_space_for(events_machine(&files->recording->events)->number);
    int error = path ? unspool_space_map_file(space, PROBE_ADDRESS, PROBE_SIZE, 0, path, NULL, 0)
                     : map_own_vdso(space, PROBE_ADDRESS, PROBE_SIZE, 0);
    bool usable = error == 0;
    if (usable && id->size) {
        struct unspool_location location;
        unspool_space_locate(space, PROBE_ADDRESS, &location, sizeof location);
        usable = is_recorded_build_id(id, location.build_id, location.build_id_size);
        if (usable) {
            id->size = location.build_id_size;
            memcpy(id->bytes, location.build_id, id->size);
        }
    }
    unspool_space_free(space);
    return usable;
}

char *files_cache_path(const struct files *files, const struct build_id *id, const char *name)
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    const char *parent = files->symfs ? files->symfs : home ? home : ".";
    char *cache = chosen && *chosen ? xstrdup(chosen) : xformat("%s/.debug", parent);
    char *hex = hex_text(id->bytes, id->size);
    char *path = xformat("%s/.build-id/%.2s/%s/%s", cache, hex, hex + 2, name);
    free(hex);
    free(cache);
    return path;
}

/* The file to use for `path`, or null for our own vDSO. When no file fits, the result is the first
 * place tried, so that the space knows what was wrong. */
static char *search(const struct files *files, const char *path, struct build_id *id)
{
    bool vdso = strcmp(path, VDSO_NAME) == 0;
    bool is_ours = files->recording->os_release && recording_is_of_this_release(files->recording);
    if (vdso && (id->size || is_ours) && is_usable(files, NULL, id))
        return NULL;
    char *direct = files->symfs ? xformat("%s/%s", files->symfs, path) : xstrdup(path);
    if (id->size == 0 || is_usable(files, direct, id))
        return direct;

    /* A file that was deleted while mapped may have been put back: the build-id will tell. */
    char *restored = xstrdup(direct), *deleted = strstr(restored, " (deleted)");
    if (deleted)
        *deleted = '\0';
    char *others[] = {files_cache_path(files, id, vdso ? "vdso" : "elf"), restored};
    char *best = direct;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (best == direct && is_usable(files, others[i], id))
            best = others[i];
        else
            free(others[i]);
    }
    if (best != direct)
        free(direct);
    return best;
}

static const struct found_file *find(struct files *files, const char *path,
                                     const struct build_id *id)
{
    char *hex = hex_text(id->bytes, id->size), *key = xformat("%s %s", hex, path);
    uint32_t known = files->keys.count, index = intern_add(&files->keys, key, strlen(key));
    free(key);
    free(hex);
    if (index == known) {
        files->found = xreserve(files->found, &files->capacity, index + 1, sizeof *files->found);
        struct found_file *found = &files->found[index];
        found->id = *id;
        found->path = search(files, path, &found->id);
        if (found->path)
            symbolizer_alias(files->symbolizer, found->path, path);
    }
    return &files->found[index];
}

void files_map(struct files *files, unspool_space *space, const struct mapping_record *mapping)
{
    if (mapping_is_anonymous(mapping)) {
        unspool_space_map_file(space, mapping->start, mapping->size, 0, NULL, NULL, 0);
        return;
    }
    struct build_id id = mapping->build_id;
    if (id.size == 0)
        id = recording_build_id(files->recording, mapping->path);
    const struct found_file *found = find(files, mapping->path, &id);
    /* A mapping whose file is unusable stands, and tells why when a frame falls in it. */
    if (found->path)
        unspool_space_map_file(space, mapping->start, mapping->size, mapping->offset, found->path,
                               id.size ? found->id.bytes : NULL, found->id.size);
    else
        map_own_vdso(space, mapping->start, mapping->size, 0);
}

void files_free(struct files *files)
{
    for (uint32_t i = 0; i < files->keys.count; i++)
        free(files->found[i].path);
    free(files->found);
    intern_free(&files->keys);
}
