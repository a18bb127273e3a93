/* libunwind-x86_64.so.8 */
#include "compat/siblings/forward.h"

FORWARD _Ux86_64_, create_addr_space, destroy_addr_space, get_accessors, flush_cache
FORWARD _Ux86_64_, set_cache_size, set_caching_policy, set_iterate_phdr_function
FORWARD _Ux86_64_, init_local, init_local2, init_remote, step, resume, is_signal_frame
FORWARD _Ux86_64_, get_reg, set_reg, get_fpreg, set_fpreg, is_fpreg, get_save_loc
FORWARD _Ux86_64_, get_proc_info, get_proc_info_by_ip, get_proc_info_in_range, is_plt_entry
FORWARD _Ux86_64_, get_proc_name, get_proc_name_by_ip, get_elf_filename, get_elf_filename_by_ip
FORWARD _Ux86_64_, reg_states_iterate, apply_reg_state, regname, strerror
FORWARD _Ux86_64_, dwarf_search_unwind_table, dwarf_find_unwind_table, dwarf_find_debug_frame
FORWARD _Ux86_64_, get_elf_image, get_exe_image_path

    .data
    .p2align 3
    .globl _Ux86_64_local_addr_space
    .type _Ux86_64_local_addr_space, @object
    .size _Ux86_64_local_addr_space, 8
_Ux86_64_local_addr_space:
    .quad __unspool_local_space
