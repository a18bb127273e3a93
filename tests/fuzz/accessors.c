/* A client's memory: the input is a target's stack, code, tables and list of generated code. */
#include <stdint.h>
#include <string.h>
#include <unspool/libunwind.h>

enum { BASE = 0x10000, STEPS_MAX = 16 };

struct target {
    struct {
        uint16_t ip, sp, bp, hdr, list, caching;
    } at;
    const uint8_t *bytes;
    size_t size;
};

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *arg)
{
    (void)space;
    const struct target *target = arg;
    uint64_t offset = address - BASE;
    if (write || offset > target->size - sizeof *value)
        return -UNW_EINVAL;
    memcpy(value, target->bytes + offset, sizeof *value);
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *arg)
{
    (void)space, (void)write;
    const struct target *target = arg;
    *value = BASE + (reg == UNW_REG_IP   ? target->at.ip
                     : reg == UNW_REG_SP ? target->at.sp
                                         : target->at.bp);
    return 0;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need,
                          void *arg)
{
    const struct target *target = arg;
    return unw_get_proc_info_in_range(BASE, BASE + 4096, BASE + target->at.hdr, 0, 0, 0, space, ip,
                                      info, need, arg);
}

static int get_list(unw_addr_space_t space, unw_word_t *address, void *arg)
{
    (void)space;
    const struct target *target = arg;
    *address = BASE + target->at.list;
    return target->at.list ? 0 : -UNW_ENOINFO;
}

static int apply_to_copy(void *cursor, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    (void)size, (void)start, (void)end;
    unw_cursor_t copy = *(unw_cursor_t *)cursor;
    return unw_apply_reg_state(&copy, state) > 0 ? -UNW_ESTOPUNWIND : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct target target = {.bytes = data, .size = size};
    if (size < sizeof target.at)
        return 0;
    memcpy(&target.at, data, sizeof target.at);
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .get_dyn_info_list_addr = get_list,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(space, target.at.caching & 1);
    unw_cursor_t cursor;
    unw_init_remote(&cursor, space, &target);
    unw_reg_states_iterate(&cursor, apply_to_copy, &cursor);
    int steps = 0;
    do {
        char name[16];
        unw_proc_info_t info;
        unw_get_proc_name(&cursor, name, sizeof name, NULL);
        unw_get_proc_info(&cursor, &info);
        unw_is_plt_entry(&cursor);
    } while (++steps < STEPS_MAX && unw_step(&cursor) > 0);
    unw_destroy_addr_space(space);
    return 0;
}
