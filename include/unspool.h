/* unspool: a stack unwinder for Linux on x86_64 and aarch64. SPDX-License-Identifier: MIT
 *
 * Each call states where it may run:
 *   Safety: anywhere   any thread, a signal handler, inside malloc or the loader, inside another
 *                      such call, or a forked child. It leaves errno alone.
 *   Safety: threads    any thread, but it may lock and allocate: not a signal handler or malloc.
 *   Safety: exclusive  as "threads", and no other call may use that address space meanwhile.
 */
#ifndef UNSPOOL_H
#define UNSPOOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Why a walk ended. Only UNSPOOL_END_ROOT means a complete stack. Later releases may add more. */
enum unspool_end {
    UNSPOOL_END_ROOT = 1,    /* the outermost frame of a process, thread or coroutine */
    UNSPOOL_END_FULL,        /* the buffer is full */
    UNSPOOL_END_SNAPSHOT,    /* the stack goes on beyond the copy */
    UNSPOOL_END_NO_INFO,     /* no unwind information, and no safe guess */
    UNSPOOL_END_UNREADABLE,  /* a frame lies in memory that cannot be read */
    UNSPOOL_END_LOOP,        /* the frames form a cycle */
    UNSPOOL_END_BAD_INFO,    /* malformed unwind information */
    UNSPOOL_END_BAD_ADDRESS, /* a return address is null, or does not point to code */
    UNSPOOL_END_NO_REGISTER, /* a rule needs a register whose value is not known */
    UNSPOOL_END_NO_FILE,     /* the last frame's file is missing, or was refused */
    UNSPOOL_END_INVALID,     /* the call's arguments are wrong */

    UNSPOOL_END_RESERVED = 0x7fffffff /* never returned; it fixes the type's size and range */
};

/* Flags of a frame. Ignore bits that are not named here. */
enum {
    /* The address is the instruction that was about to run. Without this flag it is a return
     * address, and the call that it belongs to is one byte back. A frame just before one with this
     * flag is a signal's trampoline, and is looked up as it is too. */
    UNSPOOL_FRAME_EXACT = 1,
    /* Inferred: the frame before this one has no unwind information, or wrong information. */
    UNSPOOL_FRAME_GUESSED = 2
};

/* Calls that can fail return 0, a negated errno value, or one of these, negated. */
enum {
    UNSPOOL_ENOTELF = 4096, /* not an ELF file, or a damaged one */
    UNSPOOL_EFOREIGN,       /* for a machine that is not known, or is not the space's */
    UNSPOOL_ENOTCORE,       /* an ELF file, but not a core */
    UNSPOOL_EBUILDID,       /* the file's build-id is not the one asked for */
    UNSPOOL_ECUTOFF,        /* a core is shorter than its headers say */
    UNSPOOL_ENOLINES,       /* no debug information covers the address */
    UNSPOOL_EDWARF,         /* the debug information is damaged */
    UNSPOOL_ENOPART,        /* a .dwo, .dwp or dwz file is missing */
    UNSPOOL_ENOZLIB,        /* a file is compressed, and zlib is not loaded */
    UNSPOOL_ENOZSTD,        /* likewise libzstd */
    UNSPOOL_ENOLZMA         /* likewise liblzma */
};

/* Static English text, never null. The error may have either sign. Safety: anywhere. */
const char *unspool_end_text(enum unspool_end end);
const char *unspool_error_text(int error);

/* ---- This process ---- */

/* As backtrace(3): stores up to `max` addresses, innermost first, and returns how many. The first
 * is the return address into the caller. Safety: anywhere. */
int unspool_backtrace(void **ips, int max);

/* The same walk, with details. It starts at the caller if `ucontext` is null, and otherwise at the
 * interrupted instruction of that ucontext_t, a signal handler's third argument. The first `skip`
 * frames are left out. `flags` (one byte a frame) and `end` may be null. Safety: anywhere. */
int unspool_trace(const void *ucontext, int skip, void **ips, uint8_t *flags, int max,
                  enum unspool_end *end);

/* Optional: builds compact tables for the modules that are loaded, which make a sampler's traces
 * faster. Call it again after dlopen or unspool_flush. An error costs only speed.
 * Safety: threads. */
int unspool_prepare(void);

/* Forgets what was learned about this process's code. dlclose and the JIT calls need no flush;
 * patching a loaded module's unwind tables does. Safety: anywhere. */
void unspool_flush(void);

enum unspool_stat {
    UNSPOOL_STAT_SHAPES = 1,   /* records in this process's shape caches */
    UNSPOOL_STAT_CAPACITY,     /* slots in them */
    UNSPOOL_STAT_BYTES,        /* memory mapped for them, outgrown and prepared tables included */
    UNSPOOL_STAT_GROWTHS,      /* times they grew */
    UNSPOOL_STAT_FLUSHES,      /* times they were emptied */
    UNSPOOL_STAT_MISSES,       /* addresses that had to be looked up in unwind tables */
    UNSPOOL_STAT_INTERPRETED,  /* frames that fit no shape and took the interpreter */
    UNSPOOL_STAT_MODULES,      /* modules loaded for other address spaces */
    UNSPOOL_STAT_MODULE_BYTES, /* memory that they hold */
    UNSPOOL_STAT_STACKS,       /* the highest stack id so far */
    UNSPOOL_STAT_STACK_BYTES   /* memory that those stacks hold */
};

/* A counter's value, or -EINVAL for one that this release lacks. Safety: anywhere. */
int64_t unspool_stat(enum unspool_stat which);

/* Announces generated code by its .eh_frame, which ends after `size` bytes or at a zero length
 * word. The bytes are copied; their address names the registration and anchors relative pointers.
 * Safety: threads. */
int unspool_jit_add(const void *eh_frame, size_t size);
int unspool_jit_remove(const void *eh_frame);

/* ---- Other address spaces ---- */

typedef struct unspool_space unspool_space;

/* ELF's numbers for the machines whose stacks can be walked, on a host of either. */
enum { UNSPOOL_X86_64 = 62, UNSPOOL_AARCH64 = 183 };

/* DWARF's register numbers on x86_64. */
enum {
    UNSPOOL_RAX,
    UNSPOOL_RDX,
    UNSPOOL_RCX,
    UNSPOOL_RBX,
    UNSPOOL_RSI,
    UNSPOOL_RDI,
    UNSPOOL_RBP,
    UNSPOOL_RSP,
    UNSPOOL_R8,
    UNSPOOL_R9,
    UNSPOOL_R10,
    UNSPOOL_R11,
    UNSPOOL_R12,
    UNSPOOL_R13,
    UNSPOOL_R14,
    UNSPOOL_R15,
    UNSPOOL_RIP,
    UNSPOOL_REG_COUNT
};

/* On aarch64, x0 to x30 have their own numbers. VG is an SVE vector's bytes, divided by 8. */
enum {
    UNSPOOL_AARCH64_X29 = 29,
    UNSPOOL_AARCH64_X30,
    UNSPOOL_AARCH64_SP,
    UNSPOOL_AARCH64_PC,
    UNSPOOL_AARCH64_VG = 46
};

/* An x86_64 thread at one instant. The stack copy may be empty if the space has a reader. */
struct unspool_snapshot {
    uint64_t regs[UNSPOOL_REG_COUNT];
    uint64_t known; /* bit n is set if regs[n] holds a value; RIP and RSP must */
    const void *stack;
    size_t stack_size;
    uint64_t stack_address; /* where stack[0] was in the target */
};

/* Flags of a state. PRECISE is for a sample with PERF_RECORD_MISC_EXACT_IP: on x86_64 its other
 * registers are from after the instruction at RIP has run. */
enum { UNSPOOL_STATE_PRECISE = 1 };

/* As struct unspool_snapshot, for any machine. Later releases may add fields. */
struct unspool_state {
    uint32_t size; /* sizeof this struct; the caller sets it, also when a call fills in the rest */
    uint32_t machine;  /* UNSPOOL_X86_64 or UNSPOOL_AARCH64 */
    uint64_t flags;    /* UNSPOOL_STATE_PRECISE, or 0; an unknown bit makes the state invalid */
    uint64_t regs[48]; /* by DWARF's numbers */
    uint64_t known;    /* bit n is set if regs[n] holds a value; the pc and sp must */
    const void *stack;
    size_t stack_size;
    uint64_t stack_address;
};

/* Make an address space: empty, for this machine; a copy, as at fork; the mappings and memory of a
 * live process, which is not stopped; or those of a core file. Safety: threads. */
int unspool_space_new(unspool_space **space);
int unspool_space_copy(const unspool_space *from, unspool_space **space);
int unspool_space_open_pid(int pid, unspool_space **space);
int unspool_space_open_core(const char *path, unspool_space **space);

/* An empty address space for any machine. Safety: threads. */
int unspool_space_new_for(unsigned machine, unspool_space **space);

/* Accepts null. Safety: exclusive. */
void unspool_space_free(unspool_space *space);

/* Says that `size` bytes at `start` show the ELF file `path` from `offset`, as mmap would, in place
 * of whatever was there. A null path is generated code. If a build-id is given, the file must have
 * it. When the file cannot be used the call says why, but the mapping stands: it still gives
 * module and offset, and walks end there with UNSPOOL_END_NO_FILE. Safety: exclusive. */
int unspool_space_map_file(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                           const char *path, const void *build_id, size_t build_id_size);

/* The same for an ELF image in memory, such as the vDSO. It is copied. Safety: exclusive. */
int unspool_space_map_bytes(unspool_space *space, uint64_t start, uint64_t size, uint64_t offset,
                            const char *name, const void *image, size_t image_size);

/* As munmap: the range may cut mappings. Safety: exclusive. */
int unspool_space_unmap(unspool_space *space, uint64_t start, uint64_t size);

/* Copies target memory, and returns how many leading bytes it could. */
typedef size_t unspool_read_fn(void *arg, uint64_t address, void *buffer, size_t size);

/* Supplies the memory that a snapshot lacks; null removes the reader. Safety: exclusive. */
void unspool_space_set_reader(unspool_space *space, unspool_read_fn *read, void *arg);

/* Walks a snapshot, as unspool_trace does. The first address is exact. Safety: threads. */
int unspool_space_unwind(const unspool_space *space, const struct unspool_snapshot *snapshot,
                         uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);

/* Fills in thread `index` of a core and returns its id. Past the last it returns -ENOENT, or
 * -UNSPOOL_ECUTOFF if the core is cut off and may lack threads or memory. Safety: threads. */
int unspool_space_thread(const unspool_space *space, int index, struct unspool_snapshot *snapshot);

/* As unspool_space_unwind and unspool_space_thread, which are for x86_64 alone, in a space of any
 * machine. A state that is walked must have the space's machine. Safety: threads. */
int unspool_space_unwind_state(const unspool_space *space, const struct unspool_state *state,
                               uint64_t *ips, uint8_t *flags, int max, enum unspool_end *end);
int unspool_space_thread_state(const unspool_space *space, int index, struct unspool_state *state);

/* Whose core it is, and why it was dumped. Later releases may add fields. */
struct unspool_core {
    int pid;
    int signal, code; /* si_signo and si_code; 0 if there was no signal */
    int has_address;  /* the signal came from a fault at `address` */
    uint64_t address;
    char name[16]; /* of the program; may be empty */
};

/* Describes a space from unspool_space_open_core. `size` is sizeof *core. Safety: threads. */
int unspool_space_core(const unspool_space *space, struct unspool_core *core, size_t size);

/* Says where a core's files are now: its program, and a directory under which the paths that it
 * names are tried first. Either may be null. Fails if `program` is not the core's.
 * Safety: exclusive, for the space's copies too. */
int unspool_space_set_files(unspool_space *space, const char *program, const char *root);

/* Brings a space from unspool_space_open_pid up to date after dlopen, dlclose or exec. Returns 1 if
 * that changed the space, 0 if the process's code is as it was, or an error. Safety: exclusive. */
int unspool_space_refresh(unspool_space *space);

/* A thread of a live process. Later releases may add fields. */
struct unspool_thread {
    int tid;
    int tracer;        /* who is tracing it, or 0 */
    uint64_t switches; /* how often it has left a processor */
    char name[16];
    char state; /* the letter that ps shows: 'R' is running or ready to */
};

/* Lists a live process's threads, and returns how many there are. Up to `max` are stored. `size` is
 * sizeof *threads. Safety: threads. */
int unspool_space_threads(const unspool_space *space, struct unspool_thread *threads, int max,
                          size_t size);

/* Options for taking a live thread's stack. With neither, a thread whose system call a stop would
 * disturb is left alone, and gives -EINPROGRESS. */
enum {
    /* Never stop it: a running thread gives -EAGAIN, and a sleeping one few registers. */
    UNSPOOL_NO_STOP = 1,
    /* Stop it even if a timeout then starts afresh, or a transfer ends with a short count. */
    UNSPOOL_MAY_DISTURB = 2
};

/* Fills in `state` with a live thread's registers and up to `size` bytes of its stack, copied to
 * `buffer`. Unless it is asleep and needs no more registers than the kernel shows, it is stopped
 * for that moment, and the caller gets a SIGCHLD. Remove the space's reader before walking the
 * state: beyond the copy, the stack has moved on. Safety: threads. */
int unspool_space_capture(const unspool_space *space, int tid, unsigned options, void *buffer,
                          size_t size, struct unspool_state *state);

/* Walks a live thread's whole stack, however deep, and across signal stacks. It stops the thread as
 * unspool_space_capture does. Returns the number of frames, or an error. Safety: threads. */
int unspool_space_trace(const unspool_space *space, int tid, unsigned options, uint64_t *ips,
                        uint8_t *flags, int max, enum unspool_end *end);

/* The pointers stay valid until the space is changed or freed. Later releases may add fields. */
struct unspool_location {
    const char *module;   /* path or name of the mapping; null for generated code */
    uint64_t file_offset; /* of the address, in the module's file */
    uint64_t elf_address; /* as addr2line takes it; the file offset if the file is unusable */
    uint64_t map_start;   /* the mapping that holds the address */
    uint64_t map_size;
    const uint8_t *build_id;
    size_t build_id_size;   /* 0 if it has none */
    const char *symbol;     /* as the file spells it; null if no symbol covers the address */
    uint64_t symbol_offset; /* of the address, from the symbol's start */
    int error;              /* 0, or why the module's file is unusable, negated */
};

/* Describes an address: subtract 1 from a return address first. `size` is sizeof *location.
 * Returns -ENOENT if nothing is mapped there. Safety: threads. */
int unspool_space_locate(const unspool_space *space, uint64_t address,
                         struct unspool_location *location, size_t size);

/* Finds the range of the function around an address by its unwind information, so without a symbol.
 * `start` is an address of the space. Returns -ENOENT if no FDE covers it. Safety: threads. */
int unspool_space_function(const unspool_space *space, uint64_t address, uint64_t *start,
                           uint64_t *size);

/* Caps the memory that all address spaces' modules keep, 256 MiB at first, and returns the former
 * cap. Tables, names and shapes are dropped to meet it, and loaded again when they are needed.
 * Safety: threads. */
size_t unspool_set_memory_limit(size_t bytes);

/* ---- Source lines and inlined functions ---- */

/* One function at an address. Later releases may add fields. */
struct unspool_source {
    size_t size;           /* of this struct, as the library has it: read no field beyond */
    const char *name;      /* as the file spells it; null if it is unknown */
    const char *file;      /* null if it is unknown */
    uint32_t line, column; /* from 1; 0 if it is unknown */
    int is_inlined;        /* into the function that comes next */

    /* The rest is the same for each function at the address. */
    int error;          /* 0, or why lines or names are missing, negated */
    const char *module; /* from here on, as in struct unspool_location */
    uint64_t elf_address;
    const uint8_t *build_id;
    size_t build_id_size;
    const char *symbol;
    uint64_t symbol_offset;
};

/* The pointers last until it returns, which it must: no longjmp, no exception. Any result but 0
 * ends the lookup. */
typedef int unspool_source_fn(void *arg, const struct unspool_source *source);

/* Passes each function at an address to `visit`: those that were inlined, from the innermost, and
 * last the one that holds them. Subtract 1 from a return address first. Returns how many it passed,
 * or -ENOENT if no module of this process lies there. Safety: anywhere. */
int unspool_lookup(const void *address, unspool_source_fn *visit, void *arg);

/* The same in another address space; -ENOENT if nothing is mapped there. Safety: threads. */
int unspool_space_lookup(const unspool_space *space, uint64_t address, unspool_source_fn *visit,
                         void *arg);

/* Writes this thread's stack with names and lines, and why it ends. `ucontext` is as for
 * unspool_trace. Returns the number of frames, or the error of write. Safety: anywhere. */
int unspool_print(int fd, const void *ucontext);

/* For a crash handler with a format of its own. While this is not 0, the calling thread's traces
 * and lookups survive a ruined heap, where the loader keeps its records of libraries from dlopen;
 * those libraries then cost system calls. unspool_print sets it by itself. Returns the former
 * setting. Safety: anywhere. */
int unspool_distrust_heap(int is_distrusted);

/* Sets the directories, separated by colons, in which debug files are sought. Null means
 * "/usr/lib/debug", as at first. Files that were not found are sought again. Safety: threads. */
int unspool_set_debug_path(const char *directories);

/* Loads the system's zlib, libzstd and liblzma. Calls that are safe anywhere cannot do that, and
 * skip compressed files until then. Returns 0, or the error for the first that is missing.
 * Safety: threads. */
int unspool_load_decompressors(void);

/* ---- Stack ids ---- */

enum {
    UNSPOOL_STACK_IDS = 1 << 21, /* ids count up from 1, and stay below this */
    UNSPOOL_STACK_FRAMES = 1024  /* the most that `skip` and `max` may add up to */
};

/* Traces as unspool_trace does, and returns the id of the result. Two traces get one id exactly if
 * they have the same frames, in the same code, and the same end. Returns -ENOSPC for a new stack
 * once the ids or their 256 MiB are used up. Safety: anywhere. */
int32_t unspool_stack_id(const void *ucontext, int skip, int max);

/* Stores up to `max` of an id's frames, and returns how many it has, which may be more. Each
 * pointer may be null. Safety: anywhere. */
int unspool_stack_frames(int32_t id, void **ips, uint8_t *flags, int max, enum unspool_end *end);

/* As unspool_lookup for a frame of an id, counted from 0, in the code that was there when the stack
 * was traced, even if that has been unloaded. Safety: threads. */
int unspool_stack_lookup(int32_t id, int frame, unspool_source_fn *visit, void *arg);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
