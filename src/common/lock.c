#include "common/lock.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#include "common/epoch.h"

static pthread_mutex_t mutexes[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};
static bool has_fork_handlers;

static void lock_all(void)
{
    for (int i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(&mutexes[i]);
}

static void unlock_all(void)
{
    for (int i = LOCK_COUNT; i--;)
        pthread_mutex_unlock(&mutexes[i]);
}

static void resume_in_child(void)
{
    has_fork_handlers = true;
    usp_epoch_reset();
    unlock_all();
}

/* A child that was forked in the middle of this function runs it again. */
static void install_fork_handlers(void)
{
    int saved = errno;
    if (!has_fork_handlers)
        pthread_atfork(lock_all, unlock_all, resume_in_child);
    errno = saved;
}

static pthread_mutex_t *mutex_of(enum lock lock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handlers);
    return &mutexes[lock];
}

void usp_lock(enum lock lock)
{
    pthread_mutex_lock(mutex_of(lock));
}

bool usp_try_lock(enum lock lock)
{
    return pthread_mutex_trylock(mutex_of(lock)) == 0;
}

void usp_unlock(enum lock lock)
{
    pthread_mutex_unlock(&mutexes[lock]);
}
