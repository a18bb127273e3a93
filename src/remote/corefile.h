/* Reading a core file: its threads, its list of files, and its memory. */
#pragma once
#include <stdatomic.h>

#include "image/file.h"
#include "remote/area.h"
#include "walk/arch.h"

struct core_thread {
    int tid;
    int signal; /* the one that it was handling, or 0 */
    uint64_t regs[REGISTERS_MAX], known;
};

struct core_info {
    struct unspool_core process;
    size_t thread_count; /* at least 1; the thread that caused the dump is first */
    struct core_thread *threads;
    bool is_cut_off; /* the file is shorter than its headers say */
};

/* One PT_LOAD, as far as the file holds it. */
struct core_segment {
    uint64_t address, position;
    uint64_t memory_size, size;
    bool is_code;
};

enum { COMMAND_BYTES = 80 };

struct core {
    atomic_uint users;
    const struct arch *arch;
    struct image_file file; /* stays open */
    struct core_info info;
    struct core_segment *segments; /* in order */
    size_t segment_count;
    struct area *files; /* from NT_FILE or the loader's list, in order */
    size_t file_count;
    char *file_names;
    uint64_t vdso, phdrs, exec_name; /* addresses from the auxiliary vector, or 0 */
    uint64_t page_bytes;             /* a power of two */
    uint64_t code_mask;              /* as a walk's; 0 if the core does not say */
    char command[COMMAND_BYTES + 1]; /* the first arguments, with spaces between them */
    char *root;                      /* under which files are sought first; may be null */
    /* What usp_core_add_file was given. */
    struct added_file {
        struct added_file *next;
        uint64_t address;
        char path[];
    } * added;
};

int usp_corefile_open(const char *path, struct core **opened);

/* Accepts null. */
void usp_corefile_release(struct core *core);

/* An unspool_read_fn over the memory that the core itself holds. */
size_t usp_corefile_read(void *arg, uint64_t address, void *buffer, size_t size);
