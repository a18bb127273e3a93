/* A generated function with no frame pointer, its .eh_frame, and descriptions of both. */
#pragma once
#include <sys/mman.h>

#include "compat/common.h"

struct generated {
    uint8_t code[16];
    struct {
        uint32_t length, id;
        uint8_t body[16];
    } cie;
    struct {
        uint32_t length, cie;
        int32_t start, size;
        uint8_t body[8];
    } fde;
    uint32_t terminator;
    struct {
        uint8_t version, encodings[3];
        int32_t eh_frame, count;
        int32_t start, fde;
        int32_t more[4]; /* room for two more entries */
    } hdr;
};

enum { GENERATED_SIZE = 11, GENERATED_RETURN = 6 };

#define DISTANCE(from, to) \
    ((int32_t)offsetof(struct generated, to) - (int32_t)offsetof(struct generated, from))

/* The function calls its argument from a frame of `frame` bytes: 8 modulo 16, and below 120. */
static inline void generate(struct generated *at, uint8_t frame)
{
    *at = (struct generated){
        /* sub $frame, %rsp; call *%rdi; add $frame, %rsp; ret */
        .code = {0x48, 0x83, 0xec, frame, 0xff, 0xd7, 0x48, 0x83, 0xc4, frame, 0xc3},
        .cie = {20, 0, {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}},
        .fde = {20,
                DISTANCE(cie, fde.cie),
                DISTANCE(fde.start, code),
                GENERATED_SIZE,
                {0, 0x44, 0x0e, frame + 8, 0x46, 0x0e, 8}},
        .hdr = {1,
                {0x1b, 0x03, 0x3b},
                DISTANCE(hdr.eh_frame, cie),
                1,
                DISTANCE(hdr, code),
                DISTANCE(hdr, fde),
                {0}},
    };
}

/* Lists two functions above the header before the real one below it, as lld 14 does. */
static inline void generated_sort_as_unsigned(struct generated *at)
{
    const int32_t rest[] = {0x1100, 0x2000, at->hdr.start, at->hdr.fde};
    memcpy(at->hdr.more, rest, sizeof rest);
    at->hdr.count = 3;
    at->hdr.start = 0x1000;
    at->hdr.fde = 0x2000;
}

static inline struct generated *generated_new(uint8_t frame)
{
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    generate(page, frame);
    return page;
}

/* clang's function sanitizer would look for a signature before the code. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
static FRAME __attribute__((unused)) void
generated_call(struct shadow *shadow, struct generated *at, long (*function)(void))
{
    SHADOW_ENTER(shadow);
    SHADOW_ALLOW_GAP(shadow);
    ((long (*)(long (*)(void)))at->code)(function);
}

/* What the client did not set is garbage, as in Julia. */
static inline unw_dyn_info_t generated_table(struct generated *at)
{
    unw_dyn_info_t info;
    memset(&info, 0xa5, sizeof info);
    info.start_ip = (unw_word_t)at->code;
    info.end_ip = info.start_ip + GENERATED_SIZE;
    info.format = UNW_INFO_FORMAT_REMOTE_TABLE;
    info.u.rti =
        (unw_dyn_remote_table_info_t){0, (unw_word_t)&at->hdr, 1, (unw_word_t)&at->hdr.start};
    return info;
}

/* `size` bytes that end where readable memory does. */
static inline void *at_page_end(const void *bytes, size_t size)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    assert_int_equal(mprotect(pages + 4096, 4096, PROT_NONE), 0);
    return memcpy(pages + 4096 - size, bytes, size);
}

/* The 80-byte layout of libunwind 1.5 and 1.10, which has no load_offset. */
static inline unw_dyn_info_t *in_short_layout(unw_dyn_info_t info)
{
    memmove(&info.load_offset, &info.u, sizeof info.u);
    return at_page_end(&info, sizeof info - sizeof info.load_offset);
}
