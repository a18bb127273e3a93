/* Learns of the frames that a JIT gives to libgcc. Its own look-up locks and allocates, so a trace
 * cannot ask it: we stand in front of its registration calls instead, and pass each one on.
 *
 * The symbols have libgcc's version, but not as their default. So the static linker never chooses
 * them, and a program keeps its libgcc, shared or static; the loader does, if we come first. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "jit/fdes.h"

/* musl's loader ignores symbols whose version is not the default. */
#ifdef __GLIBC__

#define LIBGCC_VERSION "GCC_3.0"

/* Calls with fewer arguments or no result are compatible with this type, as all are passed in
 * registers. */
typedef void *libgcc_fn(const void *eh_frame, void *object, void *text, void *data);

static void *find_next(const char *name)
{
    int saved = errno;
    void *next = dlvsym(RTLD_NEXT, name, LIBGCC_VERSION);
    if (!next) {
        /* It came with a plugin, outside the global scope. The handle keeps it loaded. */
        void *libgcc = dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD);
        next = libgcc ? dlvsym(libgcc, name, LIBGCC_VERSION) : NULL;
    }
    errno = saved;
    return next;
}

static void *forward(void *_Atomic *cached, const char *name, const void *eh_frame, void *object,
                     void *text, void *data)
{
    if (!*cached)
        *cached = find_next(name);
    libgcc_fn *next = (libgcc_fn *)*cached;
    return next ? next(eh_frame, object, text, data) : NULL;
}

static void learn(const void *eh_frame, void *text, void *data)
{
    struct dwarf_bases bases = {.text = (uint64_t)text, .data = (uint64_t)data};
    usp_jit_add_frames(JIT_LIBGCC, eh_frame, SIZE_MAX, bases);
}

/* gcc's link-time optimiser may part an asm statement from the function that it names. */
#if __has_attribute(symver)
#define DECLARE_AS(function, symbol) EXPORT __attribute__((symver(symbol))) libgcc_fn function
#else
#define DECLARE_AS(function, symbol) \
    EXPORT libgcc_fn function;       \
    __asm__(".symver " #function ", " symbol)
#endif

/* libgcc's calls may go through one another, and so through us: repeating is harmless. */
#define HOOK(name, action)                                                              \
    DECLARE_AS(usp_libgcc_##name, "__" #name "@" LIBGCC_VERSION);                       \
    void *usp_libgcc_##name(const void *eh_frame, void *object, void *text, void *data) \
    {                                                                                   \
        static void *_Atomic next;                                                      \
        action;                                                                         \
        return forward(&next, "__" #name, eh_frame, object, text, data);                \
    }

HOOK(register_frame, learn(eh_frame, NULL, NULL))
HOOK(register_frame_info, learn(eh_frame, NULL, NULL))
HOOK(register_frame_info_bases, learn(eh_frame, text, data))
HOOK(deregister_frame, usp_jit_remove(JIT_LIBGCC, eh_frame))
HOOK(deregister_frame_info, usp_jit_remove(JIT_LIBGCC, eh_frame))
HOOK(deregister_frame_info_bases, usp_jit_remove(JIT_LIBGCC, eh_frame))

#endif
