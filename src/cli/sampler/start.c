/* Start-up: finding the channel, and the calls that the sampler stands in front of. */
#include "sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

struct channel *channel;

void *hidden_call(enum hidden_call call)
{
#define CALL_NAME(name) #name,
    static const char *const names[] = {HIDDEN_CALLS(CALL_NAME)};
    static void *_Atomic found[CALL_COUNT];

    if (!found[call])
        found[call] = dlsym(RTLD_NEXT, names[call]);
    return found[call];
}

static struct channel *attach(const char *setting)
{
    char *rest;
    long id = strtol(setting, &rest, 10);
    struct channel *found = *rest == ':' ? shmat((int)id, NULL, 0) : (void *)-1;

    if (found == (void *)-1)
        return NULL;
    if (found->cookie == strtoull(rest + 1, NULL, 10) && !found->closed)
        return found;
    shmdt(found);
    return NULL;
}

/* The library is linked to start before all others, so that their constructors are sampled too.
 * So nothing here may call malloc, which may be theirs, and glibc has not yet set `environ`. */
__attribute__((constructor)) static void start(int argc, char **argv, char **envp)
{
    static const char prefix[] = CHANNEL_VARIABLE "=";
    char **entry = environ ? environ : envp;
    int saved_errno = errno;

    (void)argc;
    (void)argv;
    for (int call = 0; call < CALL_COUNT; call++)
        hidden_call(call);
    while (*entry && strncmp(*entry, prefix, strlen(prefix)) != 0)
        entry++;
    if (*entry && (channel = attach(*entry + strlen(prefix)))) {
        channel->programs++;
        exec_start(*entry);
        segments_start();
        signals_start();
        threads_start();
    }
    errno = saved_errno;
}

/* Otherwise AddressSanitizer refuses to start behind a preloaded library. */
INTERPOSED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
