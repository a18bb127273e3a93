/* The shared memory through which sampled programs reach `unspool record`.
 *
 * It is a System V segment, so a program needs no descriptor and no path to find it, and what was
 * written survives the writer. Every packet stands alone: the reader tracks no processes and no
 * order, and a lost packet spoils no other. */
#pragma once
#include "common/hash.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Holds "ID:COOKIE": the segment, and a number that tells it from a later one with that id. */
#define CHANNEL_VARIABLE "UNSPOOL_RECORD"

enum {
    MAX_FRAMES = 16384,
    MAX_PACKET = MAX_FRAMES * 9 + 32768,
    MAX_BUILD_ID = 32,
    LANE_SIZE = 1 << 19,
    ACCOUNT_COUNT = 16384,
    COST_RATIO = 10 /* a thread runs at least this many times as long as its samples take */
};

enum packet_kind {
    PACKET_SAMPLE,  /* then `frames` addresses, as many flag bytes, padding, and segments */
    PACKET_EXEC,    /* then the name of a program that is about to be run */
    PACKET_SIGPROF, /* then the path of a program that uses SIGPROF itself */
    PACKET_NESTED   /* then the name of a program that is about to be run with another channel */
};

struct packet {
    uint32_t size; /* with what follows; a multiple of 8 */
    uint32_t kind;
    int32_t pid;
    uint32_t count; /* periods that the sample stands for */
    uint32_t frames;
    uint32_t end;
    uint32_t account;
    uint32_t pid_namespace; /* the inode of that in which `pid` holds; 0 if it is not known */
    int32_t tid;
    char thread[16];  /* empty unless the channel `names_threads` */
    char program[68]; /* of a size that keeps the addresses aligned */
};

/* The code around one or more of a sample's frames. The fields from `stamp` on do not depend on
 * the process or the load address. */
struct segment {
    uint64_t start;
    uint64_t stamp; /* of a file without a build-id; 0 if the path no longer leads to it */
    uint64_t size;
    uint64_t offset;
    uint32_t length; /* of this structure, with its path; a multiple of 8 */
    uint32_t build_id_size;
    uint8_t build_id[MAX_BUILD_ID];
    char path[]; /* empty for the vDSO */
};

/* A ring with one writer at a time. A writer never waits: it tries the next lane. A packet that
 * starts near the end runs on into the overhang instead of wrapping. */
struct lane {
    _Alignas(64) _Atomic int32_t writer; /* a thread id, or 0 */
    _Atomic uint64_t written;            /* released by the writer, acquired by the reader */
    _Atomic uint64_t read;               /* released by the reader, acquired by the writer */
    uint8_t flags[MAX_FRAMES];           /* scratch, to spare the program's stack */
    _Alignas(8) uint8_t bytes[LANE_SIZE + MAX_PACKET];
};

/* What a thread's samples have cost. If two threads share one, the totals are still true. */
struct account {
    _Atomic int64_t debt;      /* in nanoseconds */
    _Atomic uint32_t untraced; /* periods that wait for the next sample; at the end, for the last */
};

struct channel {
    uint64_t cookie;
    int64_t period; /* in nanoseconds of a thread's CPU time */
    uint32_t lane_count;
    uint32_t names_threads;     /* that takes a system call, which a sandbox may forbid */
    _Atomic uint32_t closed;    /* nobody is reading any more */
    _Atomic uint32_t leaves_go; /* programs in Go are sampled from outside */
    _Atomic uint64_t programs;  /* how many have loaded the sampler */
    _Atomic uint64_t dropped;   /* samples that found no room */
    _Atomic uint64_t untimed;   /* threads that were refused a timer or a signal stack */
    _Atomic uint64_t untraced;  /* periods in which a sample would have been too dear */
    _Atomic uint64_t overhead;  /* nanoseconds that the samples took */
    struct account accounts[ACCOUNT_COUNT];
    struct lane lanes[];
};

static inline size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Where a sample's segments begin. */
static inline size_t segments_offset(size_t frames)
{
    return padded(sizeof(struct packet) + frames * (sizeof(uint64_t) + 1));
}

/* Tells a file from a later one at its path, which often has the same inode. */
static inline uint64_t stamp_of(const struct stat *status)
{
    const uint64_t parts[] = {status->st_ino, status->st_size, status->st_mtim.tv_sec,
                              status->st_mtim.tv_nsec};
    return hash_bytes(0, parts, sizeof parts);
}

static inline bool has_go_note(const void *notes, size_t size)
{
    static const char type_and_name[] = {4, 0, 0, 0, 'G', 'o', 0, 0}; /* of Go's own build-id */
    return memmem(notes, size, type_and_name, sizeof type_and_name);
}
