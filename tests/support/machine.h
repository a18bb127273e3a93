/* What this machine allows, asked without any of our code. Only these answers excuse a skip. */
#pragma once
#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A kernel that has filters gets as far as reading this one. */
static inline bool has_seccomp_filters(void)
{
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
}

/* Any other pattern would send a core out of the working directory. */
static inline bool is_core_pattern_plain(void)
{
    char pattern[16] = "";
    FILE *setting = fopen("/proc/sys/kernel/core_pattern", "r");
    if (!setting)
        return false;
    bool is_read = fgets(pattern, sizeof pattern, setting);
    fclose(setting);
    return is_read && (!strcmp(pattern, "core\n") || !strcmp(pattern, "core.%p\n"));
}

/* Whether a crash leaves `core` or `core.PID` in the working directory. */
static inline bool writes_cores_here(void)
{
    if (!is_core_pattern_plain())
        return false;
    pid_t child = fork();
    if (!child) {
        struct rlimit limit;
        getrlimit(RLIMIT_CORE, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_CORE, &limit);
        signal(SIGABRT, SIG_DFL);
        _exit(raise(SIGABRT));
    }
    char name[32];
    snprintf(name, sizeof name, "core.%d", child);
    return waitpid(child, NULL, 0) == child && (!unlink(name) || !unlink("core"));
}
