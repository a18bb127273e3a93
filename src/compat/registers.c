/* Reading and writing a frame's registers, and going on with them. */
#include "common/checkers.h"
#include "compat/self.h"
#include "local/host.h"

#if defined(__x86_64__)
enum { REG_CFA = UNW_X86_64_CFA, REG_FIRST_VECTOR = 0, VECTOR_COUNT = 0 };
#elif defined(__aarch64__)
enum { REG_CFA = UNW_AARCH64_CFA, REG_FIRST_VECTOR = UNW_AARCH64_V0, VECTOR_COUNT = 32 };
#endif

static bool is_callee_saved(unsigned reg)
{
    return memchr(HOST->saved, (int)reg, HOST->saved_count);
}

/* The walk's register for a floating-point one, or REGISTERS_MAX. */
static unsigned vector_column(unw_regnum_t reg)
{
    return unw_is_fpreg(reg) ? dwarf_column(reg) : REGISTERS_MAX;
}

/* A walk does not follow such as the flags, so only the first frame has them. */
static NOINLINE int get_untracked(struct cursor *cursor, unw_regnum_t reg, unw_word_t *value)
{
    struct unw_addr_space *space = cursor->space;
    if ((unsigned)reg > UNW_REG_LAST || unw_is_fpreg(reg) || !cursor_is_first(cursor))
        return -UNW_EBADREG;
    return MIN(space->accessors.access_reg(space, reg, value, 0, cursor->arg), 0);
}

static NOINLINE int get_reg(unw_cursor_t *opaque, unw_regnum_t reg, unw_word_t *value)
{
    note_result(value, sizeof *value);
    if (reg == UNW_REG_IP || reg == UNW_REG_SP || reg == REG_CFA) {
        const struct walk *walk = &cursor_unsettled(opaque)->walk;
        *value = reg == UNW_REG_IP ? walk->pc : walk->sp;
        return 0;
    }
    struct cursor *cursor = cursor_of(opaque);
    unsigned column = cursor_column(reg);
    return column < REGISTERS_MAX ? usp_cursor_reg(cursor, column, value)
                                  : get_untracked(cursor, reg, value);
}

int unw_get_reg(unw_cursor_t *opaque, unw_regnum_t reg, unw_word_t *value)
{
    if (unlikely(reg != UNW_REG_IP || usp_checkers))
        return get_reg(opaque, reg, value);
    *value = cursor_unsettled(opaque)->walk.pc;
    return 0;
}
EXPORT_BOTH(get_reg);

static int write_home(struct cursor *cursor, unsigned reg, unw_word_t value)
{
    struct unw_addr_space *space = cursor->space;
    uint64_t home = cursor->walk.homes[reg];
    if (home >= HOME_MEMORY)
        return MIN(space->accessors.access_mem(space, home, &value, 1, cursor->arg), 0);
    if (home >= HOME_ORIGIN && reg <= HOST->pc) {
        int origin = (int)(home - HOME_ORIGIN);
        return MIN(space->accessors.access_reg(space, origin, &value, 1, cursor->arg), 0);
    }
    cursor->walk.homes[reg] = HOME_VALUE;
    cursor->walk.values[reg] = value;
    return 0;
}

int unw_set_reg(unw_cursor_t *opaque, unw_regnum_t number, unw_word_t value)
{
    struct cursor *cursor = cursor_of(opaque);
    struct walk *walk = &cursor->walk;
    unsigned reg = cursor_column(number);
    if (reg == REGISTERS_MAX)
        return number == REG_CFA ? -UNW_EREADONLYREG : -UNW_EBADREG;
    /* A call preserves no scratch register, so its home is some inner frame's. */
    if (!cursor_is_first(cursor) && !(walk->flags & UNSPOOL_FRAME_EXACT) && !is_callee_saved(reg) &&
        reg != HOST->pc)
        walk->homes[reg] = HOME_VALUE;
    int error = write_home(cursor, reg, value);
    if (error)
        return error;

    if (reg == UNW_REG_SP) {
        walk->sp = walk->climb_start = value;
    } else if (reg == HOST->pc && value != walk->pc) {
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
    unsigned column = MIN(cursor_column(reg), vector_column(reg));
    uint64_t home =
        is_callee_saved(column) || column == HOST->pc ? cursor->walk.homes[column] : HOME_LOST;
    if (home >= HOME_MEMORY) {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = home;
    } else if (home >= HOME_ORIGIN && cursor->space == &usp_self_space) {
        location->type = UNW_SLT_MEMORY;
        location->u.addr = (uint64_t)cursor->arg + context_offset(home - HOME_ORIGIN);
    } else if (home >= HOME_ORIGIN) {
        location->type = UNW_SLT_REG;
        location->u.regnum = (int)dwarf_number(home - HOME_ORIGIN);
    }
    note_result(location, sizeof *location);
    return 0;
}
EXPORT_BOTH(get_save_loc);

int unw_get_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t *value)
{
    uint64_t halves[2] = {0};
    unsigned column = vector_column(reg);
    int error =
        column < REGISTERS_MAX ? usp_cursor_reg(cursor_of(cursor), column, halves) : -UNW_EBADREG;
    if (!error)
        memcpy(value, halves, sizeof halves);
    return error;
}
EXPORT_BOTH(get_fpreg);

int unw_set_fpreg(unw_cursor_t *cursor, unw_regnum_t reg, unw_fpreg_t value)
{
    uint64_t low;
    unsigned column = vector_column(reg);
    memcpy(&low, &value, sizeof low);
    return column < REGISTERS_MAX ? write_home(cursor_of(cursor), column, low) : -UNW_EBADREG;
}
EXPORT_BOTH(set_fpreg);

int unw_tdep_is_fpreg(unw_regnum_t reg)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): some machines have none */
    return reg >= REG_FIRST_VECTOR && reg < REG_FIRST_VECTOR + VECTOR_COUNT;
}
EXPORT_FORWARDED(UNW_ARCH_OBJ(is_fpreg));

static int set_target_registers(struct cursor *cursor)
{
    struct unw_addr_space *space = cursor->space;
    uint64_t values[REGISTERS_MAX];
    int result = usp_cursor_resumed_regs(cursor, values);
    for (int reg = 0; result >= 0 && reg <= HOST->pc; reg++)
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
