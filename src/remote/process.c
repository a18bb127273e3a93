#include "remote/process.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "common/hash.h"
#include "remote/placement.h"
#include "remote/procfs.h"
#include "remote/recheck.h"

static size_t peek_words(int pid, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint8_t word[8] = {0};
        size_t skipped = (address + done) % sizeof word;
        size_t count = MIN(sizeof word - skipped, size - done);
        if (sys_call(SYS_ptrace, PTRACE_PEEKDATA, pid, (long)(address + done - skipped), (long)word,
                     0, 0))
            break;
        memcpy(buffer + done, word + skipped, count);
        done += count;
    }
    return done;
}

size_t usp_process_read(int pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec to = {buffer, size}, from = {(void *)address, size};
    long count = sys_call(SYS_process_vm_readv, pid, (long)&to, 1, (long)&from, 1, 0);
    if (count >= 0 || count == -EFAULT || count == -ESRCH)
        return MAX(count, 0);

    char path[PROC_PATH_MAX];
    int fd = sys_open(proc_path(path, pid, "mem"));
    if (fd < 0)
        return peek_words(pid, address, buffer, size);
    count = sys_pread(fd, buffer, size, address);
    sys_close(fd);
    return MAX(count, 0);
}

static size_t read_memory(void *arg, uint64_t address, void *buffer, size_t size)
{
    return usp_process_read((int)(intptr_t)arg, address, buffer, size);
}

/* Takes `path` if it leads to the file that is mapped. overlayfs and btrfs give stat another device
 * than the maps, and a file may have been replaced by its like, so the headers count too. */
static bool try_file(struct mapped_file *file, const char *path, const struct area *area,
                     const struct identity *seen)
{
    if (usp_mapped_file_set_file(file, path))
        return false;
    bool is_same_inode = file->pinned->stamp.inode == area->inode;
    if (seen ? usp_identity_agrees(&file->module->identity, seen) &&
                   (is_same_inode || seen->build_id.size)
             : is_same_inode)
        return true;
    usp_mapped_file_refuse(file, -ESTALE);
    return false;
}

static void bind_area(const struct placement *placement, const struct area *area,
                      const struct identity *seen, struct mapped_file *file)
{
    int pid = (int)(intptr_t)placement->memory.arg;
    file->pid = usp_proc_id(pid);
    char path[PROC_PATH_MAX + PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/root%s", file->pid, area->name);
    if (try_file(file, path, area, seen))
        return;
    int error = file->error;
    /* Of a process that has called chroot, the maps give paths from our root. */
    if (try_file(file, area->name, area, seen))
        return;
    /* This one needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
    usp_proc_map_file(path, pid, area->start, area->end);
    if (try_file(file, path, area, seen) || try_file(file, proc_path(path, pid, "exe"), area, seen))
        return;

    file->error = error;
    if (seen) {
        /* The inode of a deleted file is soon given to another. */
        uint64_t distinction = hash_word(area->device, area->inode);
        if (!seen->build_id.size)
            distinction = hash_word(hash_word(distinction, pid), area->start);
        usp_mapped_file_set_loaded(file, seen, distinction);
    }
}

static bool is_foreign(int pid, uint16_t machine)
{
    char path[PROC_PATH_MAX];
    struct image_file program;
    int error = usp_image_file_open(&program, proc_path(path, pid, "exe"));
    if (!error)
        usp_image_file_close(&program);
    return error ? error == -UNSPOOL_EFOREIGN : program.elf.machine != machine;
}

static struct memory memory_of(int pid)
{
    return (struct memory){read_memory, (void *)(intptr_t)pid};
}

static int apply(struct unspool_space *space, const struct listing *listing)
{
    struct placement placement = {listing->areas, listing->count, memory_of(listing->pid),
                                  space->arch->machine, bind_area};
    int error = is_foreign(listing->pid, placement.machine)
                    ? -UNSPOOL_EFOREIGN
                    : usp_placement_apply(&placement, space);
    if (!error)
        space->code_digest = usp_listing_code_digest(listing);
    return error;
}

int usp_process_load(struct unspool_space *space, int pid)
{
    struct listing listing;
    int error = usp_listing_read(&listing, pid);
    if (error)
        return error;
    error = apply(space, &listing);
    if (!error) {
        space->pid = pid;
        space->code_mask = host_code_mask();
    }
    usp_listing_free(&listing);
    return error;
}

int usp_process_refresh(struct unspool_space *space)
{
    struct listing listing;
    int error = usp_listing_read(&listing, space->pid);
    if (error)
        return error;
    bool is_same =
        space->target.arg == memory_of(listing.pid).arg && usp_recheck_all(space, &listing);
    struct memory reader = space->reader;
    error = is_same ? 0 : apply(space, &listing);
    if (reader.read != read_memory)
        space->reader = reader;
    usp_listing_free(&listing);
    return error ? error : !is_same;
}

void usp_process_use_thread(struct unspool_space *space, int tid)
{
    space->reader = space->target = memory_of(tid);
}
