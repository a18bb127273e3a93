/* Start-up: finding the channel, and the calls that the sampler stands in front of. */
#include "sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/shm.h>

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

__attribute__((constructor)) void sampler_start(void)
{
    static atomic_bool started;
    if (atomic_exchange(&started, true))
        return;

    int saved_errno = errno;
    for (int call = 0; call < CALL_COUNT; call++)
        hidden_call(call);
    const char *setting = getenv(CHANNEL_VARIABLE);
    channel = setting ? attach(setting) : NULL;
    if (channel) {
        channel->programs++;
        exec_start(setting);
        segments_start();
        actions_start();
        threads_start();
    }
    errno = saved_errno;
}

/* Otherwise AddressSanitizer refuses to start behind a preloaded library. */
INTERPOSED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
