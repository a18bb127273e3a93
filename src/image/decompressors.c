#include "image/decompressors.h"

#include <dlfcn.h>
#include <errno.h>
#include <unspool.h>

#include "common/pages.h"

/* Each block starts with the record of its own pages. The libraries ask for a handful. */
static void *block_new(void *unused, size_t size)
{
    (void)unused;
    struct pages pages;
    if (usp_pages_new(&pages, sizeof pages + size))
        return NULL;
    struct pages *head = pages.data;
    *head = pages;
    return head + 1;
}

static void block_free(void *unused, void *block)
{
    (void)unused;
    if (block) {
        struct pages pages = ((struct pages *)block)[-1];
        pages_free(&pages);
    }
}

static void *zlib_block_new(void *unused, unsigned count, unsigned size)
{
    return block_new(unused, (size_t)count * size);
}

static void *xz_block_new(void *unused, size_t count, size_t size)
{
    return block_new(unused, count * size);
}

const struct zstd_allocator usp_zstd_allocator = {block_new, block_free, NULL};
const struct xz_allocator usp_xz_allocator = {xz_block_new, block_free, NULL};

int usp_zlib_start(const struct zlib *zlib, struct zlib_stream *stream)
{
    *stream = (struct zlib_stream){.allocate = zlib_block_new, .release = block_free};
    return zlib->start(stream, "1", sizeof *stream);
}

/* ---- Linked ---- */

#define SAME_PLACE(ours, member, theirs, their_member)                           \
    _Static_assert(sizeof(ours) == sizeof(theirs) &&                             \
                       offsetof(ours, member) == offsetof(theirs, their_member), \
                   #theirs " is as we declare it")

/* Their types differ from ours only in the names of structs. */
#define AS(library, member, function) \
    .member = (__typeof__(((struct library *)0)->member))(void (*)(void))(function)

#ifdef UNSPOOL_WITH_ZLIB
#include <zlib.h>

SAME_PLACE(struct zlib_stream, arg, z_stream, opaque);
static const struct zlib linked_zlib = {AS(zlib, start, inflateInit_), AS(zlib, inflate, inflate),
                                        AS(zlib, copy, inflateCopy), AS(zlib, end, inflateEnd)};
const struct zlib *_Atomic usp_zlib = &linked_zlib;
#else
const struct zlib *_Atomic usp_zlib;
#endif

#ifdef UNSPOOL_WITH_LZMA
#include <lzma.h>

SAME_PLACE(struct xz_stream, allocator, lzma_stream, allocator);
static const struct xz linked_xz = {AS(xz, start, lzma_stream_decoder), AS(xz, code, lzma_code),
                                    AS(xz, end, lzma_end)};
const struct xz *_Atomic usp_xz = &linked_xz;
#else
const struct xz *_Atomic usp_xz;
#endif

const struct zstd *_Atomic usp_zstd;

/* Distributions link zlib for lazy binding. This binds its calls now, and not inside a trace. */
static __attribute__((constructor)) void bind_zlib(void)
{
    const struct zlib *zlib = usp_zlib;
    static const uint8_t stored_zero[] = {0x78, 1, 1, 1, 0, 0xfe, 0xff, 0, 0, 1, 0, 1};
    struct zlib_stream stream;
    uint8_t byte;
    if (!zlib || usp_zlib_start(zlib, &stream) != ZLIB_OK)
        return;
    stream.input = stored_zero;
    stream.input_size = sizeof stored_zero;
    stream.output = &byte;
    stream.output_size = 1;
    zlib->inflate(&stream, 0);
    zlib->end(&stream);
}

bool usp_error_is_lack(int error)
{
    return error == -UNSPOOL_ENOZLIB || error == -UNSPOOL_ENOZSTD || error == -UNSPOOL_ENOLZMA;
}

static bool is_lacking(int lack)
{
    return lack == -UNSPOOL_ENOZLIB ? !usp_zlib : lack == -UNSPOOL_ENOZSTD ? !usp_zstd : !usp_xz;
}

/* ---- Loaded ---- */

/* The named functions of a library, laid out as its struct; or null. They are never given back. */
static const void *load(const char *soname, const char *const *names, size_t count)
{
    /* A static program can load nothing, and naming dlopen would make its linker warn. */
    void *(*open_library)(const char *, int) =
        (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    void *library = open_library ? open_library(soname, RTLD_NOW | RTLD_LOCAL) : NULL;
    void **functions = library ? block_new(NULL, count * sizeof *functions) : NULL;
    for (size_t i = 0; functions && i < count; i++) {
        functions[i] = dlsym(library, names[i]);
        if (!functions[i]) {
            block_free(NULL, functions);
            functions = NULL;
        }
    }
    if (!functions)
        dlerror(); /* the program must not take our failure for its own */
    return functions;
}

#define LOAD(pointer, soname, ...)                                          \
    do {                                                                    \
        static const char *const names[] = {__VA_ARGS__};                   \
        _Static_assert(sizeof names == sizeof *(pointer), "one name each"); \
        const void *functions = load(soname, names, COUNT_OF(names));       \
        if (functions)                                                      \
            (pointer) = functions;                                          \
    } while (0)

static atomic_uint missing; /* a bit for each library */

void usp_decompressors_forget_missing(void)
{
    missing = 0;
}

bool usp_decompressor_load(int lack)
{
    unsigned bit = 1U << (-lack - UNSPOOL_ENOZLIB);
    if (!is_lacking(lack))
        return true;
    if (missing & bit)
        return false;
    int saved = errno;
    if (lack == -UNSPOOL_ENOZLIB)
        LOAD(usp_zlib, "libz.so.1", "inflateInit_", "inflate", "inflateCopy", "inflateEnd");
    else if (lack == -UNSPOOL_ENOZSTD)
        LOAD(usp_zstd, "libzstd.so.1", "ZSTD_createDCtx_advanced", "ZSTD_decompressDCtx",
             "ZSTD_freeDCtx");
    else
        LOAD(usp_xz, "liblzma.so.5", "lzma_stream_decoder", "lzma_code", "lzma_end");
    errno = saved;
    missing |= is_lacking(lack) ? bit : 0;
    return !is_lacking(lack);
}
