#include "cli/profile/perf_map.h"
#include "cli/alloc.h"
#include "cli/procs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct perf_map_home perf_map_find_home(int tid)
{
    struct status status;
    struct stat ours, theirs;
    char *path = xformat("/proc/%d/root/tmp", tid);
    bool is_apart = !stat(path, &theirs) && (stat("/tmp", &ours) || ours.st_dev != theirs.st_dev ||
                                             ours.st_ino != theirs.st_ino);
    if (procs_status(tid, tid, &status) && status.process != tid)
        procs_status(status.process, status.process, &status);
    struct perf_map_home home = {status.own_id, is_apart ? open(path, O_PATH | O_CLOEXEC) : -1};
    free(path);
    return home;
}

static void try_map(struct symlist *list, int folder, int id)
{
    char *path = folder < 0 ? xformat("/tmp/perf-%d.map", id)
                            : xformat("/proc/self/fd/%d/perf-%d.map", folder, id);
    if (!list->count)
        symlist_read_perf_map(list, path);
    free(path);
}

void perf_map_read(struct symlist *list, int pid, const struct perf_map_home *home)
{
    if (home)
        try_map(list, home->folder, home->own_id);
    if (home && home->folder >= 0)
        close(home->folder);
    /* Agents outside a container write here. */
    try_map(list, -1, pid);
}
