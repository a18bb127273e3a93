/* Threads so short that many samples find one before its first instruction. */
#include <pthread.h>

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    for (int i = 0; i < 20000; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
