/* What unspool.h promised in release 0.1.0. Never edit this: a later header must compile with it.
 * struct unspool_location has no size here, since its caller passes one and it may grow. */
#include <stddef.h>
#include <unspool.h>

#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define TYPE(name, type) _Static_assert(__builtin_types_compatible_p(__typeof__(name), type), #name)
#define FIELD(tag, name, offset, type)         \
    VALUE(offsetof(struct tag, name), offset); \
    TYPE(((struct tag *)0)->name, type)

VALUE(UNSPOOL_END_ROOT, 1);
VALUE(UNSPOOL_END_FULL, 2);
VALUE(UNSPOOL_END_SNAPSHOT, 3);
VALUE(UNSPOOL_END_NO_INFO, 4);
VALUE(UNSPOOL_END_UNREADABLE, 5);
VALUE(UNSPOOL_END_LOOP, 6);
VALUE(UNSPOOL_END_BAD_INFO, 7);
VALUE(UNSPOOL_END_BAD_ADDRESS, 8);
VALUE(UNSPOOL_END_NO_REGISTER, 9);
VALUE(UNSPOOL_END_NO_FILE, 10);
VALUE(UNSPOOL_END_INVALID, 11);
VALUE(UNSPOOL_END_RESERVED, 0x7fffffff);
VALUE(UNSPOOL_FRAME_EXACT, 1);
VALUE(UNSPOOL_FRAME_GUESSED, 2);
VALUE(UNSPOOL_ENOTELF, 4096);
VALUE(UNSPOOL_EFOREIGN, 4097);
VALUE(UNSPOOL_ENOTCORE, 4098);
VALUE(UNSPOOL_EBUILDID, 4099);
VALUE(UNSPOOL_ECUTOFF, 4100);
VALUE(UNSPOOL_STAT_SHAPES, 1);
VALUE(UNSPOOL_STAT_CAPACITY, 2);
VALUE(UNSPOOL_STAT_BYTES, 3);
VALUE(UNSPOOL_STAT_GROWTHS, 4);
VALUE(UNSPOOL_STAT_FLUSHES, 5);
VALUE(UNSPOOL_STAT_MISSES, 6);
VALUE(UNSPOOL_STAT_INTERPRETED, 7);
VALUE(UNSPOOL_STAT_MODULES, 8);
VALUE(UNSPOOL_STAT_MODULE_BYTES, 9);
VALUE(UNSPOOL_RAX, 0);
VALUE(UNSPOOL_RDX, 1);
VALUE(UNSPOOL_RCX, 2);
VALUE(UNSPOOL_RBX, 3);
VALUE(UNSPOOL_RSI, 4);
VALUE(UNSPOOL_RDI, 5);
VALUE(UNSPOOL_RBP, 6);
VALUE(UNSPOOL_RSP, 7);
VALUE(UNSPOOL_R8, 8);
VALUE(UNSPOOL_R9, 9);
VALUE(UNSPOOL_R10, 10);
VALUE(UNSPOOL_R11, 11);
VALUE(UNSPOOL_R12, 12);
VALUE(UNSPOOL_R13, 13);
VALUE(UNSPOOL_R14, 14);
VALUE(UNSPOOL_R15, 15);
VALUE(UNSPOOL_RIP, 16);
VALUE(UNSPOOL_REG_COUNT, 17);
VALUE(sizeof(enum unspool_end), 4);
VALUE(sizeof(enum unspool_stat), 4);
VALUE(sizeof(struct unspool_snapshot), 168);

FIELD(unspool_snapshot, regs, 0, uint64_t[17]);
FIELD(unspool_snapshot, known, 136, uint64_t);
FIELD(unspool_snapshot, stack, 144, const void *);
FIELD(unspool_snapshot, stack_size, 152, size_t);
FIELD(unspool_snapshot, stack_address, 160, uint64_t);
FIELD(unspool_location, module, 0, const char *);
FIELD(unspool_location, file_offset, 8, uint64_t);
FIELD(unspool_location, elf_address, 16, uint64_t);
FIELD(unspool_location, map_start, 24, uint64_t);
FIELD(unspool_location, map_size, 32, uint64_t);
FIELD(unspool_location, build_id, 40, const uint8_t *);
FIELD(unspool_location, build_id_size, 48, size_t);
FIELD(unspool_location, symbol, 56, const char *);
FIELD(unspool_location, symbol_offset, 64, uint64_t);
FIELD(unspool_location, error, 72, int);

TYPE(unspool_space, struct unspool_space);
TYPE(unspool_read_fn, size_t(void *, uint64_t, void *, size_t));
TYPE(unspool_end_text, const char *(enum unspool_end));
TYPE(unspool_error_text, const char *(int));
TYPE(unspool_backtrace, int(void **, int));
TYPE(unspool_trace, int(const void *, int, void **, uint8_t *, int, enum unspool_end *));
TYPE(unspool_flush, void(void));
TYPE(unspool_stat, int64_t(enum unspool_stat));
TYPE(unspool_jit_add, int(const void *, size_t));
TYPE(unspool_jit_remove, int(const void *));
TYPE(unspool_space_new, int(unspool_space **));
TYPE(unspool_space_copy, int(const unspool_space *, unspool_space **));
TYPE(unspool_space_open_pid, int(int, unspool_space **));
TYPE(unspool_space_open_core, int(const char *, unspool_space **));
TYPE(unspool_space_free, void(unspool_space *));
TYPE(unspool_space_map_file,
     int(unspool_space *, uint64_t, uint64_t, uint64_t, const char *, const void *, size_t));
TYPE(unspool_space_map_bytes,
     int(unspool_space *, uint64_t, uint64_t, uint64_t, const char *, const void *, size_t));
TYPE(unspool_space_unmap, int(unspool_space *, uint64_t, uint64_t));
TYPE(unspool_space_set_reader, void(unspool_space *, unspool_read_fn *, void *));
TYPE(unspool_space_unwind, int(const unspool_space *, const struct unspool_snapshot *, uint64_t *,
                               uint8_t *, int, enum unspool_end *));
TYPE(unspool_space_thread, int(const unspool_space *, int, struct unspool_snapshot *));
TYPE(unspool_space_locate, int(const unspool_space *, uint64_t, struct unspool_location *, size_t));
TYPE(unspool_set_memory_limit, size_t(size_t));
