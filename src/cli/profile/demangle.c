#include "cli/profile/demangle.h"
#include "cli/alloc.h"
#include "config.h"

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

typedef void piece_fn(const char *text, size_t size, void *arg);

/* libsupc++ has no header for the first, and distributions disagree on where libiberty's goes. */
int __gcclibcxx_demangle_callback(const char *symbol, piece_fn *take, void *arg);
int rust_demangle_callback(const char *symbol, int options, piece_fn *take, void *arg);

static char text[NAME_BYTES_MAX + 1];
static size_t length;
static sigjmp_buf too_dear;
static _Thread_local volatile sig_atomic_t ticks; /* since the name was begun, from 1; else 0 */

/* A name gets three ticks, of which the first may come at once. A demangler that writes is
 * stopped where it does, since it may use malloc; one that is silent for another tick does not. */
enum { TICK_MICROSECONDS = NAME_MILLISECONDS_MAX * 1000 / 3, TICKS_IF_WRITING = 3 };

static void on_tick(int number)
{
    (void)number;
    if (ticks && ++ticks > TICKS_IF_WRITING)
        siglongjmp(too_dear, 1);
}

/* The timer counts CPU time and is left running, which spares each name its system calls. */
static void watch_time(void)
{
    static bool is_running;
    sigset_t set;
    if (!is_running) {
        const struct timeval tick = {.tv_usec = TICK_MICROSECONDS};
        struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_NODEFER};
        sigaction(SIGVTALRM, &action, NULL);
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){tick, tick}, NULL);
        is_running = true;
    }
    sigemptyset(&set);
    sigaddset(&set, SIGVTALRM);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

__attribute__((unused)) static void take_piece(const char *piece, size_t size, void *arg)
{
    (void)arg;
    if (size > NAME_BYTES_MAX - length || ticks >= TICKS_IF_WRITING)
        siglongjmp(too_dear, 1);
    memcpy(text + length, piece, size);
    length += size;
}

/* Rust comes first, because its legacy symbols are C++ symbols too. */
static bool run_demanglers(const char *symbol)
{
    (void)symbol;
#ifdef HAVE_RUST_DEMANGLER
    length = 0;
    if (rust_demangle_callback(symbol, 0, take_piece, NULL))
        return true;
#endif
#ifdef HAVE_CXX_DEMANGLER
    length = 0;
    if (symbol[1] == 'Z' && __gcclibcxx_demangle_callback(symbol, take_piece, NULL) == 0)
        return true;
#endif
    return false;
}

static bool fill_text(const char *symbol)
{
    watch_time();
    if (sigsetjmp(too_dear, 0)) {
        ticks = 0;
        return false;
    }
    ticks = 1;
    bool is_done = run_demanglers(symbol);
    ticks = 0;
    text[length] = '\0';
    return is_done && length;
}

char *demangle(const char *symbol)
{
    if (strnlen(symbol, NAME_BYTES_MAX + 1) > NAME_BYTES_MAX)
        return xformat("%.*s...", NAME_BYTES_MAX - 3, symbol);
    if (strncmp(symbol, "_Z", 2) != 0 && strncmp(symbol, "_R", 2) != 0)
        return xstrdup(symbol);

    const char *suffix = symbol + strcspn(symbol, "@");
    char *stem = xstrdup(symbol);
    stem[suffix - symbol] = '\0';
    bool is_plain = fill_text(stem) && length + strlen(suffix) <= NAME_BYTES_MAX;
    free(stem);
    return is_plain ? xformat("%s%s", text, suffix) : xstrdup(symbol);
}
