/* Learns of the frames that a JIT gives to libgcc. Its own look-up locks and allocates, so a trace
 * cannot ask it: we stand in front of its registration calls instead, and pass each one on.
 * LLVM's libunwind has calls of the same names, without a version.
 *
 * The symbols have libgcc's version, but not as their default. So the static linker never chooses
 * them, and a program keeps its libgcc, shared or static; the loader does, if we come first. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>

#include "common/checked.h"
#include "jit/fdes.h"

/* musl's loader ignores symbols whose version is not the default. */
#ifdef __GLIBC__

#define LIBGCC_VERSION "GCC_3.0"

/* Calls with fewer arguments or no result are compatible with this type, as all are passed in
 * registers. */
typedef void *libgcc_fn(const void *eh_frame, void *object, void *text, void *data);

/* The definition that a call would have reached without us. */
struct next {
    libgcc_fn *call;
    bool is_libgcc; /* it ends up in libgcc, perhaps through another of our libraries */
};

static bool is_in_libgcc(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) && strstr(info.dli_fname, "libgcc_s");
}

/* Stops at the first module that holds one of two addresses, with 1 plus its index. */
static int holds_which(struct dl_phdr_info *info, size_t size, void *addresses)
{
    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++)
        for (int which = 0; which < 2 && info->dlpi_phdr[i].p_type == PT_LOAD; which++)
            if ((uintptr_t)((void **)addresses)[which] - info->dlpi_addr -
                    info->dlpi_phdr[i].p_vaddr <
                info->dlpi_phdr[i].p_memsz)
                return 1 + which;
    return 0;
}

/* dlsym misses our other libraries, and dlvsym misses LLVM's. The loader would take the first. */
static struct next find_in(void *scope, const char *name)
{
    void *found[] = {dlsym(scope, name), dlvsym(scope, name, LIBGCC_VERSION)};
    bool is_versioned = scope == RTLD_NEXT && dl_iterate_phdr(holds_which, found) == 2;
    return (struct next){found[0] ? (libgcc_fn *)found[is_versioned] : NULL,
                         is_in_libgcc(found[0])};
}

/* An unwinder that came with a plugin is outside the global scope, and two plugins may have one
 * each. After a tail call the caller is unknown, and any that is loaded must do. */
static struct next find_for_plugin(const void *caller, const char *name)
{
    Dl_info info;
    const char *files[] = {dladdr(caller, &info) ? info.dli_fname : NULL, "libgcc_s.so.1",
                           "libunwind.so.1"};
    struct next next = {0};
    for (size_t i = 0; i < COUNT_OF(files) && !next.call; i++) {
        void *library = files[i] ? dlopen(files[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (library) {
            next = find_in(library, name);
            dlclose(library);
        }
    }
    return next;
}

/* A plugin may have brought the unwinder into the global scope, and would take it away again. */
static bool keep_loaded(libgcc_fn *call)
{
    Dl_info info;
    return call && dladdr((void *)call, &info) && dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

struct hook {
    const char *symbol;
    libgcc_fn *_Atomic call; /* once it has been found in the global scope; set last */
    atomic_bool is_libgcc;
};

static struct next find_next(struct hook *hook, const void *caller)
{
    libgcc_fn *call = hook->call;
    if (call)
        return (struct next){call, hook->is_libgcc};
    int saved = errno;
    struct next next = find_in(RTLD_NEXT, hook->symbol);
    hook->is_libgcc |= next.is_libgcc;
    if (keep_loaded(next.call))
        hook->call = next.call;
    if (!next.call)
        next = find_for_plugin(caller, hook->symbol);
    dlerror(); /* a failed look-up of ours is not the program's */
    errno = saved;
    return next;
}

/* libgcc takes records up to a terminator. LLVM takes one FDE, which anything may follow. */
static void learn(struct next next, const void *eh_frame, void *text, void *data)
{
    struct dwarf_section section = {.bases = {.text = (uint64_t)text, .data = (uint64_t)data}};
    uint8_t head[DWARF_HEAD_MAX];
    struct span bytes = {head, 0, (uint64_t)eh_frame};
    struct dwarf_record first;
    if (!next.is_libgcc)
        bytes.size = usp_checked_copy_steady(head, bytes.address, sizeof head);
    bool is_one = usp_dwarf_record(&section, bytes, &first) && first.kind == DWARF_FDE;
    usp_jit_add_frames(JIT_LIBGCC, eh_frame, is_one ? first.size : SIZE_MAX, section.bases);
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
        static struct hook hook = {.symbol = "__" #name};                               \
        struct next next = find_next(&hook, __builtin_return_address(0));               \
        action;                                                                         \
        return next.call ? next.call(eh_frame, object, text, data) : NULL;              \
    }

HOOK(register_frame, learn(next, eh_frame, NULL, NULL))
HOOK(register_frame_info, learn(next, eh_frame, NULL, NULL))
HOOK(register_frame_info_bases, learn(next, eh_frame, text, data))
HOOK(deregister_frame, usp_jit_remove(JIT_LIBGCC, eh_frame))
HOOK(deregister_frame_info, usp_jit_remove(JIT_LIBGCC, eh_frame))
HOOK(deregister_frame_info_bases, usp_jit_remove(JIT_LIBGCC, eh_frame))

#endif
