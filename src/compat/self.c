#include "compat/self.h"

#include "compat/client/accessors.h"
#include "compat/local_finder.h"
#include "compat/registered.h"
#include "local/host.h"
#include "local/symbols.h"
#include "local/trace.h"
#include "walk/resume.h"

/* ---- The accessors. Their argument is a ucontext_t. ---- */

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *arg)
{
    (void)space, (void)arg;
    int result = usp_finder_search(&usp_self_finder, ip, info, need_unwind_info);
    struct dyn_info dynamic;
    if (result != -UNW_ENOINFO || need_unwind_info || !usp_registered_procedure(ip, &dynamic))
        return result;
    *info = dyn_info_procedure(&dynamic);
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *arg)
{
    (void)space, (void)arg;
    info->unwind_info = NULL;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *arg)
{
    (void)space, (void)arg;
    *address = usp_registered_list();
    return 0;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg)
{
    (void)space, (void)arg;
    unw_word_t old;
    if (usp_checked_copy(&old, address, sizeof old) != sizeof old)
        return -UNW_EUNSPEC;
    if (write)
        memcpy((void *)address, value, sizeof *value);
    else
        *value = old;
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    if (reg == NUMBER_VECTOR_LENGTH && HOST->register_count > COLUMN_VECTOR_LENGTH && !write)
        return context_read(context, COLUMN_VECTOR_LENGTH, value) ? 0 : -UNW_EBADREG;
    if ((unsigned)reg >= CONTEXT_REGISTERS)
        return -UNW_EBADREG;
    unw_word_t *saved = (unw_word_t *)((char *)context + context_offset(reg));
    if (write)
        *saved = *value;
    else
        *value = *saved;
    return 0;
}

static int access_fpreg(unw_addr_space_t space, unw_regnum_t reg, unw_fpreg_t *value, int write,
                        void *arg)
{
    (void)space, (void)reg, (void)value, (void)write, (void)arg;
    return -UNW_EBADREG;
}

/* Gives the address of the frame's word in the hardware's shadow stack, or 0 if there is none, by
 * counting the frames from here. False if the frame is not among them. */
static NOINLINE bool find_shadow(const struct walk *frame, uint64_t *word)
{
    *word = shadow_find((uintptr_t)__builtin_return_address(0));
    if (likely(!*word))
        return true;
    /* The frame that called unw_getcontext has run on since, so only its caller is as it was. */
    struct walk sought = *frame, walk;
    bool is_first = frame->sp == frame->climb_start && !(frame->flags & UNSPOOL_FRAME_EXACT);
    if (is_first && usp_walk_step(&sought))
        return false;
    unw_context_t here;
    unw_getcontext(&here);
    usp_local_start(&walk, (const ucontext_t *)&here, false);
    for (*word -= is_first ? 8 : 0; !usp_walk_step(&walk); *word += 8)
        if (walk.sp == sought.sp && !((walk.flags ^ sought.flags) & UNSPOOL_FRAME_EXACT))
            return true;
    return false;
}

/* Whether the context lies in the frame of a signal whose handler we are running under. */
static NOINLINE bool is_in_signal_frame(const void *context)
{
    struct walk walk;
    unw_context_t here;
    unw_getcontext(&here);
    usp_local_start(&walk, (const ucontext_t *)&here, false);
    while (!usp_walk_step(&walk))
        if (walk.homes[HOST->pc] == (uintptr_t)context + context_offset(HOST->pc))
            return true;
    return false;
}

static int resume(unw_addr_space_t space, unw_cursor_t *opaque, void *context)
{
    struct cursor *cursor = cursor_of(opaque);
    uint64_t values[REGISTERS_MAX];
    int error = usp_cursor_resumed_regs(cursor, values);
    if (error)
        return error;
    uint64_t shadow;
    if (!find_shadow(&cursor->walk, &shadow))
        return -UNW_EINVAL;
    const void *first = space == &usp_self_space ? context : NULL;
    bool is_copy = HOST_IS_LINKED && cursor_is_first(cursor) &&
                   cursor->walk.flags & UNSPOOL_FRAME_EXACT && !is_in_signal_frame(first);
    usp_resume(&cursor->walk, first, is_copy, values, shadow);
}

static int described(enum name_result result, uint64_t value, unw_word_t *offset)
{
    if (result == NAME_UNKNOWN)
        return -UNW_ENOINFO;
    if (result == NAME_NO_MODULE)
        return -UNW_EUNSPEC;
    if (offset)
        *offset = value;
    return result == NAME_CUT ? -UNW_ENOMEM : 0;
}

static NOINLINE int name_generated(uint64_t ip, char *name, size_t size, unw_word_t *offset)
{
    struct dyn_info dynamic;
    if (!usp_registered_procedure(ip, &dynamic))
        return -UNW_EUNSPEC;
    struct client client;
    client_begin(&client, &usp_self_space, NULL);
    return usp_dyn_info_name(&client, &dynamic, ip, name, size, offset);
}

static int get_proc_name(unw_addr_space_t space, unw_word_t ip, char *name, size_t size,
                         unw_word_t *offset, void *arg)
{
    (void)space, (void)arg;
    uint64_t start = 0, symbol_size;
    enum name_result result = usp_local_symbol(ip, name, size, &start, &symbol_size);
    return result == NAME_NO_MODULE ? name_generated(ip, name, size, offset)
                                    : described(result, ip - start, offset);
}

static int get_elf_filename(unw_addr_space_t space, unw_word_t ip, char *path, size_t size,
                            unw_word_t *offset, void *arg)
{
    (void)space, (void)arg;
    uint64_t file_offset = 0;
    enum name_result result = usp_local_path(ip, path, size, &file_offset);
    return described(result, file_offset, offset);
}

static struct witness witnesses[SHAPE_OWNERS];

struct unw_addr_space usp_self_space = {
    .accessors = {find_proc_info, put_unwind_info, get_dyn_info_list_addr, access_mem, access_reg,
                  access_fpreg, resume, get_proc_name, get_elf_filename, NULL, NULL},
    .is_caching = true,
    .witnesses = witnesses,
};

EXPORT_ALIAS(__unspool_local_space, usp_self_space);
unw_addr_space_t UNW_ARCH_OBJ(local_addr_space) = &usp_self_space;
EXPORT unw_addr_space_t LOCAL_OBJ(local_addr_space) = &usp_self_space;

/* Whether the client has replaced an accessor that a step would use. */
static bool is_overridden(void)
{
    const unw_accessors_t *accessors = &usp_self_space.accessors;
    return accessors->find_proc_info != find_proc_info || accessors->access_mem != access_mem ||
           accessors->access_reg != access_reg;
}

/* ---- Local cursors ---- */

static NOINLINE void start_customised(struct cursor *cursor, unw_context_t *context)
{
    if (is_overridden()) {
        uint8_t flags = cursor->walk.flags;
        usp_cursor_start(cursor, &usp_self_space, context, &usp_accessors_ops, cursor->walk.pc,
                         cursor->walk.sp);
        cursor->walk.flags = flags;
        cursor->walk.code_mask = host_code_mask();
    } else if (usp_self_settings.iterate) {
        cursor->kind = CURSOR_ITERATING;
    }
}

int usp_self_start(struct cursor *cursor, unw_context_t *context, bool is_exact)
{
    if (unlikely(!context))
        return -UNW_EINVAL;
    usp_local_start(&cursor->walk, (const ucontext_t *)context, is_exact);
    cursor->kind = CURSOR_LOCAL;
    cursor->space = &usp_self_space;
    cursor->arg = context;
    cursor->name = NULL;
    cursor->diverted.site = cursor->deferred.count = 0;
    if (unlikely(usp_self_settings.may_be_customised))
        start_customised(cursor, context);
    return 0;
}

int unw_init_local(unw_cursor_t *cursor, unw_context_t *context)
{
    return usp_self_start(cursor_unsettled(cursor), context, false);
}
EXPORT_BOTH(init_local);

int unw_init_local2(unw_cursor_t *cursor, unw_context_t *context, int flag)
{
    if (flag != 0 && flag != UNW_INIT_SIGNAL_FRAME)
        return -UNW_EINVAL;
    return usp_self_start(cursor_unsettled(cursor), context, flag);
}
EXPORT_BOTH(init_local2);
