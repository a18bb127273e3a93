/* Prints the layouts and constants that a client's binary has built in. */
#include <libunwind-coredump.h>
#include <libunwind-ptrace.h>
#include <stddef.h>
#include <stdio.h>

#define VALUE(name) printf(#name " %ld\n", (long)(name))
#define TYPE(type) printf(#type " %zu %zu\n", sizeof(type), _Alignof(type))
#define FIELD(type, field)                                       \
    printf(#type "." #field " %zu %zu\n", offsetof(type, field), \
           sizeof(__typeof__(((type *)0)->field)))

static void print_layouts(void)
{
    TYPE(unw_word_t);
    TYPE(unw_sword_t);
    TYPE(unw_cursor_t);
    TYPE(unw_context_t);
    TYPE(unw_fpreg_t);
    TYPE(unw_regnum_t);
    TYPE(unw_proc_info_t);
    TYPE(unw_save_loc_t);
    TYPE(unw_dyn_op_t);
    TYPE(unw_dyn_region_info_t);
    TYPE(unw_dyn_info_t);
    TYPE(unw_dyn_info_list_t);
    FIELD(unw_proc_info_t, start_ip);
    FIELD(unw_proc_info_t, end_ip);
    FIELD(unw_proc_info_t, lsda);
    FIELD(unw_proc_info_t, handler);
    FIELD(unw_proc_info_t, gp);
    FIELD(unw_proc_info_t, flags);
    FIELD(unw_proc_info_t, format);
    FIELD(unw_proc_info_t, unwind_info_size);
    FIELD(unw_proc_info_t, unwind_info);
    FIELD(unw_proc_info_t, extra);
    FIELD(unw_save_loc_t, type);
    FIELD(unw_save_loc_t, u.addr);
    FIELD(unw_save_loc_t, u.regnum);
    FIELD(unw_save_loc_t, extra);
    FIELD(unw_accessors_t, find_proc_info);
    FIELD(unw_accessors_t, put_unwind_info);
    FIELD(unw_accessors_t, get_dyn_info_list_addr);
    FIELD(unw_accessors_t, access_mem);
    FIELD(unw_accessors_t, access_reg);
    FIELD(unw_accessors_t, access_fpreg);
    FIELD(unw_accessors_t, resume);
    FIELD(unw_accessors_t, get_proc_name);
    FIELD(unw_dyn_op_t, tag);
    FIELD(unw_dyn_op_t, qp);
    FIELD(unw_dyn_op_t, reg);
    FIELD(unw_dyn_op_t, when);
    FIELD(unw_dyn_op_t, val);
    FIELD(unw_dyn_region_info_t, next);
    FIELD(unw_dyn_region_info_t, insn_count);
    FIELD(unw_dyn_region_info_t, op_count);
    FIELD(unw_dyn_region_info_t, op);
    FIELD(unw_dyn_info_t, next);
    FIELD(unw_dyn_info_t, prev);
    FIELD(unw_dyn_info_t, start_ip);
    FIELD(unw_dyn_info_t, end_ip);
    FIELD(unw_dyn_info_t, gp);
    FIELD(unw_dyn_info_t, format);
    FIELD(unw_dyn_info_t, load_offset);
    FIELD(unw_dyn_info_t, u.pi.name_ptr);
    FIELD(unw_dyn_info_t, u.pi.handler);
    FIELD(unw_dyn_info_t, u.pi.flags);
    FIELD(unw_dyn_info_t, u.pi.regions);
    FIELD(unw_dyn_info_t, u.ti.segbase);
    FIELD(unw_dyn_info_t, u.ti.table_len);
    FIELD(unw_dyn_info_t, u.ti.table_data);
    FIELD(unw_dyn_info_t, u.rti.name_ptr);
    FIELD(unw_dyn_info_t, u.rti.segbase);
    FIELD(unw_dyn_info_t, u.rti.table_len);
    FIELD(unw_dyn_info_t, u.rti.table_data);
    FIELD(unw_dyn_info_list_t, version);
    FIELD(unw_dyn_info_list_t, generation);
    FIELD(unw_dyn_info_list_t, first);
}

static void print_constants(void)
{
    VALUE(UNW_ESUCCESS);
    VALUE(UNW_EUNSPEC);
    VALUE(UNW_ENOMEM);
    VALUE(UNW_EBADREG);
    VALUE(UNW_EREADONLYREG);
    VALUE(UNW_ESTOPUNWIND);
    VALUE(UNW_EINVALIDIP);
    VALUE(UNW_EBADFRAME);
    VALUE(UNW_EINVAL);
    VALUE(UNW_EBADVERSION);
    VALUE(UNW_ENOINFO);
    VALUE(UNW_REG_IP);
    VALUE(UNW_REG_SP);
    VALUE(UNW_REG_EH);
    VALUE(UNW_REG_LAST);
    VALUE(UNW_NUM_EH_REGS);
    VALUE(UNW_CACHE_NONE);
    VALUE(UNW_CACHE_GLOBAL);
    VALUE(UNW_CACHE_PER_THREAD);
    VALUE(UNW_SLT_NONE);
    VALUE(UNW_SLT_MEMORY);
    VALUE(UNW_SLT_REG);
    VALUE(UNW_INIT_SIGNAL_FRAME);
    VALUE(UNW_PI_FLAG_DEBUG_FRAME);
#ifdef __aarch64__
    FIELD(unw_context_t, uc_mcontext.fault_address);
    FIELD(unw_context_t, uc_mcontext.regs);
    FIELD(unw_context_t, uc_mcontext.pc);
    FIELD(unw_context_t, uc_mcontext.__reserved);
    FIELD(unw_fpsimd_context_t, vregs);
    VALUE(UNW_AARCH64_X0);
    VALUE(UNW_AARCH64_X19);
    VALUE(UNW_AARCH64_X29);
    VALUE(UNW_AARCH64_X30);
    VALUE(UNW_AARCH64_SP);
    VALUE(UNW_AARCH64_PC);
    VALUE(UNW_AARCH64_PSTATE);
    VALUE(UNW_AARCH64_V0);
    VALUE(UNW_AARCH64_V31);
    VALUE(UNW_AARCH64_FPSR);
    VALUE(UNW_AARCH64_FPCR);
    VALUE(UNW_AARCH64_CFA);
#else
    VALUE(UNW_TDEP_BP);
    VALUE(UNW_X86_64_RAX);
    VALUE(UNW_X86_64_RDX);
    VALUE(UNW_X86_64_RCX);
    VALUE(UNW_X86_64_RBX);
    VALUE(UNW_X86_64_RSI);
    VALUE(UNW_X86_64_RDI);
    VALUE(UNW_X86_64_RBP);
    VALUE(UNW_X86_64_RSP);
    VALUE(UNW_X86_64_R8);
    VALUE(UNW_X86_64_R9);
    VALUE(UNW_X86_64_R10);
    VALUE(UNW_X86_64_R11);
    VALUE(UNW_X86_64_R12);
    VALUE(UNW_X86_64_R13);
    VALUE(UNW_X86_64_R14);
    VALUE(UNW_X86_64_R15);
    VALUE(UNW_X86_64_RIP);
    VALUE(UNW_X86_64_CFA);
#endif
    VALUE(UNW_INFO_FORMAT_DYNAMIC);
    VALUE(UNW_INFO_FORMAT_TABLE);
    VALUE(UNW_INFO_FORMAT_REMOTE_TABLE);
    VALUE(UNW_INFO_FORMAT_ARM_EXIDX);
    VALUE(UNW_INFO_FORMAT_IP_OFFSET);
    VALUE(UNW_DYN_STOP);
    VALUE(UNW_DYN_SAVE_REG);
    VALUE(UNW_DYN_SPILL_FP_REL);
    VALUE(UNW_DYN_SPILL_SP_REL);
    VALUE(UNW_DYN_ADD);
    VALUE(UNW_DYN_POP_FRAMES);
    VALUE(UNW_DYN_LABEL_STATE);
    VALUE(UNW_DYN_COPY_STATE);
    VALUE(UNW_DYN_ALIAS);
    VALUE(_U_dyn_region_info_size(3));
}

int main(void)
{
    print_layouts();
    print_constants();
    unw_dyn_op_t ops[9];
    _U_dyn_op_save_reg(&ops[0], _U_QP_TRUE, 1, 2, 3);
    _U_dyn_op_spill_fp_rel(&ops[1], 4, 1, 2, 3);
    _U_dyn_op_spill_sp_rel(&ops[2], 4, 1, 2, 3);
    _U_dyn_op_add(&ops[3], 4, 1, 2, 3);
    _U_dyn_op_pop_frames(&ops[4], 4, 1, 2);
    _U_dyn_op_label_state(&ops[5], 1);
    _U_dyn_op_copy_state(&ops[6], 1);
    _U_dyn_op_alias(&ops[7], 4, 1, 2);
    _U_dyn_op_stop(&ops[8]);
    for (const unw_dyn_op_t *op = ops; op < ops + 9; op++)
        printf("op %d %d %d %d %lu\n", op->tag, op->qp, op->reg, op->when, op->val);
    return 0;
}
