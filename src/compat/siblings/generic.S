/* libunwind-x86_64.so.8, or libunwind-aarch64.so.8 */
#include "compat/siblings/forward.h"

#if defined(__x86_64__)
#define PREFIX _Ux86_64_
#define LOCAL_SPACE _Ux86_64_local_addr_space
#elif defined(__aarch64__)
#define PREFIX _Uaarch64_
#define LOCAL_SPACE _Uaarch64_local_addr_space
#endif

FORWARD PREFIX, create_addr_space, destroy_addr_space, get_accessors, flush_cache
FORWARD PREFIX, set_cache_size, set_caching_policy, set_iterate_phdr_function
FORWARD PREFIX, init_local, init_local2, init_remote, step, resume, is_signal_frame
FORWARD PREFIX, get_reg, set_reg, get_fpreg, set_fpreg, is_fpreg, get_save_loc
FORWARD PREFIX, get_proc_info, get_proc_info_by_ip, get_proc_info_in_range, is_plt_entry
FORWARD PREFIX, get_proc_name, get_proc_name_by_ip, get_elf_filename, get_elf_filename_by_ip
FORWARD PREFIX, reg_states_iterate, apply_reg_state, regname, strerror
FORWARD PREFIX, dwarf_search_unwind_table, dwarf_find_unwind_table, dwarf_find_debug_frame
FORWARD PREFIX, get_elf_image, get_exe_image_path

    .data
    .p2align 3
    .globl LOCAL_SPACE
    .type LOCAL_SPACE, @object
    .size LOCAL_SPACE, 8
LOCAL_SPACE:
    .quad __unspool_local_space
