/* The system's zlib, libzstd and liblzma: linked by configure's --with- options, or loaded when
 * they are needed. The build may lack their headers, so the little that we use of each is declared
 * here. They take their memory from our pages, so once they are there they are safe anywhere. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/compiler.h"

/* z_stream. It must not move while it is in use. */
struct zlib_stream {
    const uint8_t *input;
    unsigned input_size;
    unsigned long input_total;
    uint8_t *output;
    unsigned output_size;
    unsigned long output_total;
    const char *message;
    void *state; /* null unless it is in use */
    void *(*allocate)(void *arg, unsigned count, unsigned size);
    void (*release)(void *arg, void *block);
    void *arg;
    unsigned long unused[3];
};

enum { ZLIB_OK = 0, ZLIB_END = 1, ZLIB_NO_MEMORY = -4 };

struct zlib {
    int (*start)(struct zlib_stream *stream, const char *version, int stream_size);
    int (*inflate)(struct zlib_stream *stream, int flush);
    int (*copy)(struct zlib_stream *to, struct zlib_stream *from);
    int (*end)(struct zlib_stream *stream);
};

/* ZSTD_customMem */
struct zstd_allocator {
    void *(*allocate)(void *arg, size_t size);
    void (*release)(void *arg, void *block);
    void *arg;
};

struct zstd {
    void *(*start)(struct zstd_allocator allocator);
    size_t (*decompress)(void *context, void *to, size_t room, const void *from, size_t size);
    size_t (*end)(void *context);
};

struct xz_allocator {
    void *(*allocate)(void *arg, size_t count, size_t size);
    void (*release)(void *arg, void *block);
    void *arg;
};

/* lzma_stream */
struct xz_stream {
    const uint8_t *input;
    size_t input_size;
    uint64_t input_total;
    uint8_t *output;
    size_t output_size;
    uint64_t output_total;
    const struct xz_allocator *allocator;
    uint64_t unused[10];
};

enum { XZ_OK = 0, XZ_END = 1, XZ_NO_MEMORY = 5, XZ_FINISH = 3 };

struct xz {
    int (*start)(struct xz_stream *stream, uint64_t memory_limit, uint32_t flags);
    int (*code)(struct xz_stream *stream, int action);
    void (*end)(struct xz_stream *stream);
};

/* Each is null until its library is there, and then never changes. */
extern HIDDEN const struct zlib *_Atomic usp_zlib;
extern HIDDEN const struct zstd *_Atomic usp_zstd;
extern HIDDEN const struct xz *_Atomic usp_xz;

extern HIDDEN const struct zstd_allocator usp_zstd_allocator;
extern HIDDEN const struct xz_allocator usp_xz_allocator;

/* As inflateInit, with our allocator. */
int usp_zlib_start(const struct zlib *zlib, struct zlib_stream *stream);

/* Whether an error is -UNSPOOL_ENOZLIB, -UNSPOOL_ENOZSTD or -UNSPOOL_ENOLZMA. */
bool usp_error_is_lack(int error);

/* Loads the library that such an error names, and says whether it is there now. This call alone is
 * not safe anywhere. It takes the loader's lock, so none of ours may be held. A library
 * that was missing is not sought again until usp_decompressors_forget_missing. */
bool usp_decompressor_load(int lack);
void usp_decompressors_forget_missing(void);
