/* Announcing generated code through libunwind's interface. SPDX-License-Identifier: MIT */
#include "libunwind-x86_64.h"

#ifndef UNSPOOL_LIBUNWIND_DYNAMIC_H
#define UNSPOOL_LIBUNWIND_DYNAMIC_H

#ifdef __cplusplus
extern "C" {
#endif

/* A table is a sorted array of two int32_t an entry: a function's start, and its FDE. */
typedef enum {
    UNW_INFO_FORMAT_DYNAMIC = 0,      /* u.pi: a name and a handler, but no way to unwind */
    UNW_INFO_FORMAT_TABLE = 1,        /* u.ti: as REMOTE_TABLE */
    UNW_INFO_FORMAT_REMOTE_TABLE = 2, /* u.rti: both offsets count from segbase */
    UNW_INFO_FORMAT_ARM_EXIDX = 3,    /* ignored */
    UNW_INFO_FORMAT_IP_OFFSET = 4     /* u.rti: functions count from start_ip, FDEs from segbase */
} unw_dyn_info_format_t;

/* Operations and regions can be built, but as in libunwind on x86_64 nothing reads them. */
typedef enum {
    UNW_DYN_STOP,
    UNW_DYN_SAVE_REG,
    UNW_DYN_SPILL_FP_REL,
    UNW_DYN_SPILL_SP_REL,
    UNW_DYN_ADD,
    UNW_DYN_POP_FRAMES,
    UNW_DYN_LABEL_STATE,
    UNW_DYN_COPY_STATE,
    UNW_DYN_ALIAS
} unw_dyn_operation_t;

typedef struct unw_dyn_op {
    int8_t tag, qp;
    int16_t reg;
    int32_t when;
    unw_word_t val;
} unw_dyn_op_t;

typedef struct unw_dyn_region_info {
    struct unw_dyn_region_info *next;
    int32_t insn_count;
    uint32_t op_count;
    unw_dyn_op_t op[1];
} unw_dyn_region_info_t;

typedef struct unw_dyn_proc_info {
    unw_word_t name_ptr, handler;
    uint32_t flags;
    int32_t pad0;
    unw_dyn_region_info_t *regions;
} unw_dyn_proc_info_t;

/* `table_len` counts 8-byte words, and so entries. */
typedef struct unw_dyn_table_info {
    unw_word_t name_ptr, segbase, table_len;
    unw_word_t *table_data;
} unw_dyn_table_info_t;

typedef struct unw_dyn_remote_table_info {
    unw_word_t name_ptr, segbase, table_len, table_data;
} unw_dyn_remote_table_info_t;

typedef struct unw_dyn_info {
    struct unw_dyn_info *next, *prev; /* the library's own */
    unw_word_t start_ip, end_ip, gp;
    int32_t format, pad;
    unw_word_t load_offset; /* ignored */
    union {
        unw_dyn_proc_info_t pi;
        unw_dyn_table_info_t ti;
        unw_dyn_remote_table_info_t rti;
    } u;
} unw_dyn_info_t;

typedef struct unw_dyn_info_list {
    uint32_t version, generation;
    unw_dyn_info_t *first;
} unw_dyn_info_list_t;

#pragma GCC visibility push(default)

/* The table and its FDEs are copied, so they must be complete; `info` must last until it is
 * cancelled. Both calls may lock and allocate. */
void _U_dyn_register(unw_dyn_info_t *info);
void _U_dyn_cancel(unw_dyn_info_t *info);

#pragma GCC visibility pop

#define _U_QP_TRUE _U_TDEP_QP_TRUE
#define _U_dyn_region_info_size(op_count) \
    (offsetof(unw_dyn_region_info_t, op) + (op_count) * sizeof(unw_dyn_op_t))

#define _U_dyn_op(tag, qp, when, reg, val) ((unw_dyn_op_t){(tag), (qp), (reg), (when), (val)})
#define _U_dyn_op_set(op, kind, qp, when, reg, val) \
    (*(op) = _U_dyn_op(UNW_DYN_##kind, qp, when, reg, val))
#define _U_dyn_op_save_reg(op, qp, when, reg, to) _U_dyn_op_set(op, SAVE_REG, qp, when, reg, to)
#define _U_dyn_op_spill_fp_rel(op, qp, when, reg, offset) \
    _U_dyn_op_set(op, SPILL_FP_REL, qp, when, reg, offset)
#define _U_dyn_op_spill_sp_rel(op, qp, when, reg, offset) \
    _U_dyn_op_set(op, SPILL_SP_REL, qp, when, reg, offset)
#define _U_dyn_op_add(op, qp, when, reg, value) _U_dyn_op_set(op, ADD, qp, when, reg, value)
#define _U_dyn_op_pop_frames(op, qp, when, count) _U_dyn_op_set(op, POP_FRAMES, qp, when, 0, count)
#define _U_dyn_op_alias(op, qp, when, address) _U_dyn_op_set(op, ALIAS, qp, when, 0, address)
#define _U_dyn_op_label_state(op, label) _U_dyn_op_set(op, LABEL_STATE, _U_QP_TRUE, -1, 0, label)
#define _U_dyn_op_copy_state(op, label) _U_dyn_op_set(op, COPY_STATE, _U_QP_TRUE, -1, 0, label)
#define _U_dyn_op_stop(op) _U_dyn_op_set(op, STOP, _U_QP_TRUE, -1, 0, 0)

#ifdef __cplusplus
}
#endif

#endif
