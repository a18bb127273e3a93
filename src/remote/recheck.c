#include "remote/recheck.h"

#include <limits.h>

static bool has_build_id(const struct unspool_space *space, const struct mapping *mapping)
{
    const struct identity *identity = &mapping->module->identity;
    uint8_t now[BUILD_ID_MAX];
    size_t size = memory_read(&space->target, identity->build_id_address + mapping->bias, now,
                              identity->build_id.size);
    return build_id_is(&identity->build_id, now, size);
}

/* Any tracer may read the link, though only root may follow it. It names a file that has been
 * replaced as deleted. The pin keeps the inode's number from going to another file. */
static bool has_file(int pid, const struct mapping *mapping)
{
    const struct mapped_file *file = mapping->file;
    char link[PROC_PATH_MAX], name[PATH_MAX];
    usp_proc_map_file(link, pid, mapping->start, mapping->end);
    long length = sys_call(SYS_readlinkat, AT_FDCWD, (long)link, (long)name, sizeof name, 0, 0);
    struct file_stamp stamp;
    return length == (long)strlen(file->name) && !memcmp(name, file->name, length) &&
           !usp_image_file_stamp(file->path ? file->path : file->name, &stamp) &&
           file_stamp_equal(&stamp, &file->pinned->stamp);
}

static bool has_same_code_areas(const struct unspool_space *space, int pid)
{
    struct listing listing;
    if (usp_listing_read(&listing, pid))
        return false;
    bool is_same = usp_listing_code_digest(&listing) == space->code_digest;
    usp_listing_free(&listing);
    return is_same;
}

bool usp_recheck_is_stray(const struct mapping *mapping, uint64_t address)
{
    if (!mapping || !mapping->module)
        return true;
    const struct identity *identity = &mapping->module->identity;
    /* The same file may be back a page further on, with its code where its data was. */
    return !identity->build_id_address &&
           !(mapping->file->pinned && identity_is_code(identity, address - mapping->bias));
}

bool usp_recheck(const struct unspool_space *space, int pid, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (usp_recheck_is_stray(mapping, address))
        return has_same_code_areas(space, pid);
    if (mapping->module->identity.build_id_address)
        return has_build_id(space, mapping);
    /* The link does not tell one member of a file from another. */
    return has_file(pid, mapping) && (!mapping->file->base || has_same_code_areas(space, pid));
}

/* A library that is unloaded, overwritten and loaded again leaves the maps as they were. */
static bool was_overwritten(const struct unspool_space *space, const struct mapping *mapping)
{
    const struct mapped_file *file = mapping->file;
    struct file_stamp now;
    if (mapping->module->identity.build_id_address)
        return !has_build_id(space, mapping);
    return file->pinned && !usp_image_file_stamp(file->path ? file->path : file->name, &now) &&
           now.inode == file->pinned->stamp.inode && !file_stamp_equal(&now, &file->pinned->stamp);
}

bool usp_recheck_all(const struct unspool_space *space, const struct listing *listing)
{
    if (usp_listing_code_digest(listing) != space->code_digest)
        return false;
    for (const struct area *area = listing->areas; area < listing->areas + listing->count; area++) {
        const struct mapping *mapping =
            area->use == AREA_CODE ? mappings_find(&space->mappings, area->start) : NULL;
        if (mapping && mapping->module && was_overwritten(space, mapping))
            return false;
    }
    return true;
}
