/* Accessors for a core file. SPDX-License-Identifier: MIT
 *
 * These calls may lock and allocate. One thread at a time may use an object. */
#ifndef libunwind_coredump_h
#define libunwind_coredump_h

#include "libunwind.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct UCD_info;

/* The `arg` for unw_init_remote, or null with errno set. Modules are found by the core's notes. */
struct UCD_info *_UCD_create(const char *path);
void _UCD_destroy(struct UCD_info *core);

/* Thread 0 is selected at first. A number out of range is ignored. */
int _UCD_get_num_threads(struct UCD_info *core);
void _UCD_select_thread(struct UCD_info *core, int number);

/* The selected thread's id and signal. */
pid_t _UCD_get_pid(struct UCD_info *core);
int _UCD_get_cursig(struct UCD_info *core);

/* Name the file of a module that has moved, by a program header of the core or by an address in
 * the module. Both return 0 or -1. */
int _UCD_add_backing_file_at_segment(struct UCD_info *core, int segment, const char *path);
int _UCD_add_backing_file_at_vaddr(struct UCD_info *core, unsigned long address, const char *path);

/* Only the members up to get_proc_name are sure to be there: a program's copy has no more. */
extern unw_accessors_t _UCD_accessors;

int _UCD_find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                        int need_unwind_info, void *arg);
void _UCD_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *arg);
int _UCD_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *arg);
int _UCD_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *arg);
int _UCD_access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                    void *arg);
int _UCD_access_fpreg(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                      void *arg);
int _UCD_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *arg);
int _UCD_get_proc_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                       unw_word_t *offset, void *arg);
int _UCD_get_elf_filename(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                          unw_word_t *offset, void *arg);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
