/* Accessors for a thread that the caller has stopped with ptrace. SPDX-License-Identifier: MIT
 *
 * These calls may lock and allocate. One thread at a time may use an object. */
#ifndef libunwind_ptrace_h
#define libunwind_ptrace_h

#include "libunwind.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The `arg` for unw_init_remote, or null if memory is short. It does not attach. */
void *_UPT_create(pid_t tid);
void _UPT_destroy(void *arg);

/* Only the members up to get_proc_name are sure to be there: a program's copy has no more. */
extern unw_accessors_t _UPT_accessors;

int _UPT_find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                        int need_unwind_info, void *arg);
void _UPT_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *arg);
int _UPT_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *arg);
int _UPT_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *arg);
int _UPT_access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                    void *arg);
int _UPT_access_fpreg(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                      void *arg);
int _UPT_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *arg);
int _UPT_get_proc_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                       unw_word_t *offset, void *arg);
int _UPT_get_elf_filename(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                          unw_word_t *offset, void *arg);
unw_word_t _UPT_ptrauth_insn_mask(unw_addr_space_t space, void *arg);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
