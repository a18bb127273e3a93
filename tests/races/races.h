/* What the scenes of this folder share. */
#pragma once
#include <fcntl.h>

#include "harm/harm.h"
#include "support/interleave.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct intruder {
    const char *name;
    void (*run)(void);
};

/* Runs the scene against each intruder, and returns whether all was right. */
static inline bool against_each(const char *scene_name, bool (*scene)(void),
                                const struct intruder *intruders, size_t count)
{
    bool is_right = true;
    for (size_t i = 0; i < count; i++) {
        char name[128];
        snprintf(name, sizeof name, "%s, against %s", scene_name, intruders[i].name);
        is_right &= interleave(name, scene, intruders[i].run);
    }
    return is_right;
}

/* Of private writable mappings, without the stack, which a handler grows. */
static inline long data_bytes(void)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    must(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, "VmData:"));
    close(fd);
    return strtol(strstr(text, "VmData:") + strlen("VmData:"), NULL, 10) << 10;
}

static inline int lowest_free_descriptor(void)
{
    int fd = dup(STDOUT_FILENO);
    close(fd);
    return fd;
}

static inline bool is_any_signal_blocked(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGALRM);
}
