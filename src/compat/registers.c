/* Reading and writing a frame's registers, and going on with them. */
#include "common/checkers.h"
#include "compat/self.h"
#include "local/host.h"

static bool is_callee_saved(unw_regnum_t reg)
{
    return (unsigned)reg < HOST->register_count && memchr(HOST->saved, reg, sizeof HOST->saved);
}

int unw_get_reg(unw_cursor_t *opaque, unw_regnum_t reg, unw_word_t *value)
{
    struct cursor *cursor = cursor_of(opaque);
    note_result(value, sizeof *value);
    if (likely(reg == UNW_REG_IP)) {
        *value = cursor->walk.pc;
        return 0;
    }
    if (reg == UNW_REG_SP || reg == UNW_X86_64_CFA) {
        *value = cursor->walk.sp;
        return 0;
    }
    return (unsigned)reg < UNSPOOL_REG_COUNT ? usp_cursor_reg(cursor, reg, value) : -UNW_EBADREG;
}
EXPORT_BOTH(get_reg);

static int write_home(struct cursor *cursor, unsigned reg, unw_word_t value)
{
    struct unw_addr_space *space = cursor->space;
    uint64_t home = cursor->walk.homes[reg];
    if (home >= HOME_MEMORY)
        return MIN(space->accessors.access_mem(space, home, &value, 1, cursor->arg), 0);
    if (home >= HOME_ORIGIN) {
        int origin = (int)(home - HOME_ORIGIN);
        return MIN(space->accessors.access_reg(space, origin, &value, 1, cursor->arg), 0);
    }
    cursor->walk.homes[reg] = HOME_VALUE;
    cursor->walk.values[reg] = value;
    return 0;
}

int unw_set_reg(unw_cursor_t *opaque, unw_regnum_t reg, unw_word_t value)
{
    struct cursor *cursor = cursor_of(opaque);
    struct walk *walk = &cursor->walk;
    if ((unsigned)reg >= UNSPOOL_REG_COUNT)
        return reg == UNW_X86_64_CFA ? -UNW_EREADONLYREG : -UNW_EBADREG;
    /* A call preserves no scratch register, so its home is some inner frame's. */
    bool is_first = walk->homes[UNW_REG_IP] == HOME_ORIGIN + UNW_REG_IP;
    if (!is_first && !(walk->flags & UNSPOOL_FRAME_EXACT) && !is_callee_saved(reg) &&
        reg != UNW_REG_IP)
        walk->homes[reg] = HOME_VALUE;
    int error = write_home(cursor, reg, value);
    if (error)
        return error;

    if (reg == UNW_REG_SP) {
        walk->sp = walk->climb_start = value;
    } else if (reg == UNW_REG_IP && value != walk->pc) {
        if (!cursor->diverted.site || cursor->diverted.sp != walk->sp)
            cursor->diverted.site = walk->flags & UNSPOOL_FRAME_EXACT ? 0 : walk_site(walk);
        cursor->diverted.sp = walk->sp;
        walk->pc = value;
    }
    return 0;
}
EXPORT_BOTH(set_reg);

int unw_get_save_loc(unw_cursor_t *opaque, unw_regnum_t reg, unw_save_loc_t *location)
{
    struct cursor *cursor = cursor_of(opaque);
    memset(location, 0, sizeof *location);
    uint64_t home = is_callee_saved(reg) || reg == UNW_REG_IP ? cursor->walk.homes[reg] : HOME_LOST;
    if (home >= HOME_MEMORY) {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = home;
    } else if (home >= HOME_ORIGIN && cursor->space == &usp_self_space) {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = (uint64_t)cursor->arg + context_offset(home - HOME_ORIGIN);
    } else if (home >= HOME_ORIGIN) {
        location->type = UNW_SLT_REG;
        location->u.regnum = (int)(home - HOME_ORIGIN);
    }
    note_result(location, sizeof *location);
    return 0;
}
EXPORT_BOTH(get_save_loc);

int unw_get_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t *value)
{
    (void)cursor, (void)reg, (void)value;
    return -UNW_EBADREG;
}
EXPORT_BOTH(get_fpreg);

int unw_set_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t value)
{
    (void)cursor, (void)reg, (void)value;
    return -UNW_EBADREG;
}
EXPORT_BOTH(set_fpreg);

int unw_tdep_is_fpreg(unw_regnum_t reg)
{
    (void)reg;
    return 0;
}
EXPORT_FORWARDED(_Ux86_64_is_fpreg);

static int set_target_registers(struct cursor *cursor)
{
    struct unw_addr_space *space = cursor->space;
    uint64_t values[UNSPOOL_REG_COUNT];
    int result = usp_cursor_resumed_regs(cursor, values);
    for (int reg = 0; result >= 0 && reg < UNSPOOL_REG_COUNT; reg++)
        result = space->accessors.access_reg(space, reg, &values[reg], 1, cursor->arg);
    return MIN(result, 0);
}

int unw_resume(unw_cursor_t *opaque)
{
    struct cursor *cursor = cursor_of(opaque);
    struct unw_addr_space *space = cursor->space;
    if (!space->accessors.resume || cursor->kind & CURSOR_SPENT)
        return -UNW_EINVAL;
    int error = space == &usp_self_space ? 0 : set_target_registers(cursor);
    return error ? error : space->accessors.resume(space, opaque, cursor->arg);
}
EXPORT_BOTH(resume);
