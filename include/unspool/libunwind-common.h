/* The calls of libunwind's interface. SPDX-License-Identifier: MIT
 *
 * Unless it says otherwise, a call returns 0 or a negated unw_error_t. On the local address space
 * it is safe in a signal handler, inside malloc and after fork, and leaves errno alone. On another,
 * it is as safe as the accessors are, and threads may share the space. */
#include "libunwind.h"

#ifndef UNSPOOL_LIBUNWIND_COMMON_H
#define UNSPOOL_LIBUNWIND_COMMON_H

/* The release of libunwind whose interface this is. */
#define UNW_VERSION_MAJOR 1
#define UNW_VERSION_MINOR 8
#define UNW_VERSION_EXTRA 3
#define UNW_VERSION_CODE(major, minor) ((major) << 16 | (minor))
#define UNW_VERSION UNW_VERSION_CODE(UNW_VERSION_MAJOR, UNW_VERSION_MINOR)

#ifdef UNW_LOCAL_ONLY
#define UNW_PREFIX UNW_PASTE(UNW_PASTE(_UL, UNW_TARGET), _)
#else
#define UNW_PREFIX UNW_PASTE(UNW_PASTE(_U, UNW_TARGET), _)
#endif
#define UNW_PASTE2(left, right) left##right
#define UNW_PASTE(left, right) UNW_PASTE2(left, right)
#define UNW_OBJ(name) UNW_PASTE(UNW_PREFIX, name)
#define UNW_ARCH_OBJ(name) UNW_PASTE(UNW_PASTE(UNW_PASTE(_U, UNW_TARGET), _), name)

#define unw_apply_reg_state UNW_OBJ(apply_reg_state)
#define unw_create_addr_space UNW_OBJ(create_addr_space)
#define unw_destroy_addr_space UNW_OBJ(destroy_addr_space)
#define unw_get_elf_filename UNW_OBJ(get_elf_filename)
#define unw_get_elf_filename_by_ip UNW_OBJ(get_elf_filename_by_ip)
#define unw_get_fpreg UNW_OBJ(get_fpreg)
#define unw_get_proc_info UNW_OBJ(get_proc_info)
#define unw_get_proc_info_by_ip UNW_OBJ(get_proc_info_by_ip)
#define unw_get_proc_info_in_range UNW_OBJ(get_proc_info_in_range)
#define unw_get_proc_name UNW_OBJ(get_proc_name)
#define unw_get_proc_name_by_ip UNW_OBJ(get_proc_name_by_ip)
#define unw_get_reg UNW_OBJ(get_reg)
#define unw_get_save_loc UNW_OBJ(get_save_loc)
#define unw_init_local UNW_OBJ(init_local)
#define unw_init_local2 UNW_OBJ(init_local2)
#define unw_init_remote UNW_OBJ(init_remote)
#define unw_is_plt_entry UNW_OBJ(is_plt_entry)
#define unw_is_signal_frame UNW_OBJ(is_signal_frame)
#define unw_local_addr_space UNW_OBJ(local_addr_space)
#define unw_reg_states_iterate UNW_OBJ(reg_states_iterate)
#define unw_resume UNW_OBJ(resume)
#define unw_set_cache_size UNW_OBJ(set_cache_size)
#define unw_set_caching_policy UNW_OBJ(set_caching_policy)
#define unw_set_fpreg UNW_OBJ(set_fpreg)
#define unw_set_iterate_phdr_function UNW_OBJ(set_iterate_phdr_function)
#define unw_set_reg UNW_OBJ(set_reg)
#define unw_step UNW_OBJ(step)

#define unw_flush_cache UNW_ARCH_OBJ(flush_cache)
#define unw_get_accessors UNW_ARCH_OBJ(get_accessors)
#define unw_regname UNW_ARCH_OBJ(regname)
#define unw_strerror UNW_ARCH_OBJ(strerror)
#ifdef UNW_TARGET_X86_64
#define unw_tdep_getcontext UNW_ARCH_OBJ(getcontext)
#endif
#define unw_tdep_is_fpreg UNW_ARCH_OBJ(is_fpreg)
#define unw_getcontext(context) unw_tdep_getcontext(context)
#define unw_is_fpreg(reg) unw_tdep_is_fpreg(reg)

#define UNW_NUM_EH_REGS UNW_TDEP_NUM_EH_REGS
#define UNW_PI_FLAG_FIRST_TDEP_BIT 16
#define UNW_PI_FLAG_DEBUG_FRAME 32

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    UNW_ESUCCESS = 0,
    UNW_EUNSPEC = 1,
    UNW_ENOMEM = 2, /* also: a name was cut to fit its buffer */
    UNW_EBADREG = 3,
    UNW_EREADONLYREG = 4,
    UNW_ESTOPUNWIND = 5,
    UNW_EINVALIDIP = 6,
    UNW_EBADFRAME = 7,
    UNW_EINVAL = 8,
    UNW_EBADVERSION = 9,
    UNW_ENOINFO = 10
} unw_error_t;

typedef enum {
    UNW_REG_IP = UNW_TDEP_IP,
    UNW_REG_SP = UNW_TDEP_SP,
    UNW_REG_EH = UNW_TDEP_EH,
    UNW_REG_LAST = UNW_TDEP_LAST_REG
} unw_frame_regnum_t;

typedef enum { UNW_CACHE_NONE, UNW_CACHE_GLOBAL, UNW_CACHE_PER_THREAD } unw_caching_policy_t;
typedef enum { UNW_INIT_SIGNAL_FRAME = 1 } unw_init_local2_flags_t;
typedef enum unw_save_loc_type { UNW_SLT_NONE, UNW_SLT_MEMORY, UNW_SLT_REG } unw_save_loc_type_t;

typedef int unw_regnum_t;
typedef unw_tdep_context_t unw_context_t;
typedef unw_tdep_fpreg_t unw_fpreg_t;
typedef struct unw_addr_space *unw_addr_space_t;

/* A position in a stack. It may be copied, and needs no release. */
typedef struct unw_cursor {
    unw_word_t opaque[UNW_TDEP_CURSOR_LEN];
} unw_cursor_t;

typedef struct unw_proc_info {
    unw_word_t start_ip, end_ip; /* half-open */
    unw_word_t lsda;
    unw_word_t handler; /* the personality routine */
    unw_word_t gp;      /* the module's global offset table */
    unw_word_t flags;
    /* These three are for unw_step: a find_proc_info accessor hands them on unchanged. */
    int format;
    int unwind_info_size;
    void *unwind_info;
    unw_tdep_proc_info_t extra;
} unw_proc_info_t;

typedef struct unw_save_loc {
    unw_save_loc_type_t type;
    union {
        unw_word_t addr;
        unw_regnum_t regnum;
    } u;
    unw_tdep_save_loc_t extra;
} unw_save_loc_t;

/* How an address space is reached. `arg` is the one given to unw_init_remote. */
typedef struct unw_accessors {
    int (*find_proc_info)(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *arg);
    void (*put_unwind_info)(unw_addr_space_t space, unw_proc_info_t *info, void *arg);
    int (*get_dyn_info_list_addr)(unw_addr_space_t space, unw_word_t *address, void *arg);
    int (*access_mem)(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg);
    int (*access_reg)(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *arg);
    int (*access_fpreg)(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                        void *arg);
    int (*resume)(unw_addr_space_t space, unw_cursor_t *cursor, void *arg);
    int (*get_proc_name)(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                         unw_word_t *offset, void *arg);
    int (*get_elf_filename)(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                            unw_word_t *offset, void *arg);
    /* Never called. */
    int (*get_proc_ip_range)(unw_addr_space_t space, unw_word_t ip, unw_word_t *start,
                             unw_word_t *end, void *arg);
    /* On aarch64, the bits that sign a return address. Called only if set through
     * unw_get_accessors. */
    unw_word_t (*ptrauth_insn_mask)(unw_addr_space_t space, void *arg);
} unw_accessors_t;

typedef int (*unw_reg_states_callback)(void *token, void *state, size_t state_size,
                                       unw_word_t start_ip, unw_word_t end_ip);

struct dl_phdr_info;
typedef int (*unw_iterate_phdr_callback_t)(struct dl_phdr_info *info, size_t size, void *data);
typedef int (*unw_iterate_phdr_func_t)(unw_iterate_phdr_callback_t callback, void *data);

#pragma GCC visibility push(default)

/* ---- Whole stacks of this thread ---- */

/* Both return a count. The first starts with the return address into its caller, the second with
 * the context's own IP; its flag is as for unw_init_local2, and its context may be null. */
int unw_backtrace(void **ips, int max);
int unw_backtrace2(void **ips, int max, unw_context_t *context, int flag);

/* ---- Cursors ---- */

#ifdef UNW_TARGET_X86_64
int unw_tdep_getcontext(unw_context_t *context);
#endif

/* The context must outlast the cursor. Its IP is taken for a return address, unless the flag is
 * UNW_INIT_SIGNAL_FRAME. */
int unw_init_local(unw_cursor_t *cursor, unw_context_t *context);
int unw_init_local2(unw_cursor_t *cursor, unw_context_t *context, int flag);
int unw_init_remote(unw_cursor_t *cursor, unw_addr_space_t space, void *arg);

/* Moves to the caller and returns 1, or returns 0 if there is none. */
int unw_step(unw_cursor_t *cursor);

/* Continues the program in the cursor's frame. A local call returns only if it fails. */
int unw_resume(unw_cursor_t *cursor);

int unw_get_reg(unw_cursor_t *cursor, unw_regnum_t reg, unw_word_t *value);
int unw_set_reg(unw_cursor_t *cursor, unw_regnum_t reg, unw_word_t value);
int unw_get_save_loc(unw_cursor_t *cursor, unw_regnum_t reg, unw_save_loc_t *location);

/* Only aarch64's V8 to V15, of which calls preserve the low half. Any other gives -UNW_EBADREG. */
int unw_get_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t *value);
int unw_set_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t value);

/* Whether a signal interrupted this frame, so that its IP is not a return address. */
int unw_is_signal_frame(unw_cursor_t *cursor);

/* Whether the IP is at the start of a PLT stub. */
int unw_is_plt_entry(unw_cursor_t *cursor);

/* ---- Procedures ---- */

/* Without unwind information the first gives the range IP to IP + 1, the second -UNW_ENOINFO. */
int unw_get_proc_info(unw_cursor_t *cursor, unw_proc_info_t *info);
int unw_get_proc_info_by_ip(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                            void *arg);

/* For a find_proc_info accessor: searches the .eh_frame_hdr of the code at [start_ip, end_ip).
 * The exidx arguments are for ARM. */
int unw_get_proc_info_in_range(unw_word_t start_ip, unw_word_t end_ip, unw_word_t eh_frame_hdr,
                               unw_word_t eh_frame_hdr_size, unw_word_t exidx,
                               unw_word_t exidx_size, unw_addr_space_t space, unw_word_t ip,
                               unw_proc_info_t *info, int need_unwind_info, void *arg);

/* A short buffer gets a terminated prefix and -UNW_ENOMEM. `offset` may be null. */
int unw_get_proc_name(unw_cursor_t *cursor, char *name, size_t size, unw_word_t *offset);
int unw_get_proc_name_by_ip(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                            unw_word_t *offset, void *arg);
int unw_get_elf_filename(unw_cursor_t *cursor, char *path, size_t size, unw_word_t *offset);
int unw_get_elf_filename_by_ip(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                               unw_word_t *offset, void *arg);

/* Calls back for each row of the procedure's CFI. A copy of a row's state steps, as unw_step
 * would, any cursor of that address space whose IP is in the row. */
int unw_reg_states_iterate(unw_cursor_t *cursor, unw_reg_states_callback callback, void *token);
int unw_apply_reg_state(unw_cursor_t *cursor, void *state);

/* ---- Address spaces ---- */

extern unw_addr_space_t unw_local_addr_space;

/* Copies the accessors. Null if memory is short, or the byte order is neither 0 nor 1234. */
unw_addr_space_t unw_create_addr_space(unw_accessors_t *accessors, int byte_order);
void unw_destroy_addr_space(unw_addr_space_t space);

/* The space's own copy: changes to it take effect. */
unw_accessors_t *unw_get_accessors(unw_addr_space_t space);

/* A new space caches nothing. The local one always caches, and every cache sizes itself. */
int unw_set_caching_policy(unw_addr_space_t space, unw_caching_policy_t policy);
int unw_set_cache_size(unw_addr_space_t space, size_t size, int flag);

/* Forgets the whole space, whatever the range. */
void unw_flush_cache(unw_addr_space_t space, unw_word_t start, unw_word_t end);

/* Local cursors ask `function` about code that the dynamic loader does not know. */
void unw_set_iterate_phdr_function(unw_addr_space_t space, unw_iterate_phdr_func_t function);

/* ---- Text ---- */

const char *unw_regname(unw_regnum_t reg);
const char *unw_strerror(int error);
int unw_tdep_is_fpreg(unw_regnum_t reg);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
