/* Rule tables against the interpreter, at every row of this machine's libraries. */
#include <dlfcn.h>
#include <link.h>

#include "local/host.h"
#include "local/loader.h"
#include "local/shapes.h"
#include "support/unit.h"
#include "walk/rule_table.h"

struct tally {
    size_t rows, asked, answered;
};

static void compare_at(struct rule_table table, uint64_t address, struct tally *tally)
{
    for (int is_exact = 0; is_exact < 2 && address - table.start < table.size; is_exact++) {
        uint16_t confirmed[OWNERS_REMEMBERED] = {0};
        uint64_t pc = address + !is_exact;
        rule_t rule = rule_table_find(table, pc, is_exact);
        require(!rule || rule == rule_of(usp_shapes_get(confirmed, pc, is_exact)),
                "rule %#x at offset %#lx, exact %d", (uint16_t)rule, address - table.start,
                is_exact);
        tally->asked += is_exact;
        tally->answered += is_exact && rule;
    }
}

static void rules_equal_the_interpreters(void **name)
{
    struct link_map *map;
    struct loaded module;
    struct dwarf_index index;
    struct rule_table table;
    struct pages memory;
    void *library = dlopen(*name, RTLD_LAZY);
    if (!library) {
        print_message("%s is not installed\n", (const char *)*name);
        skip();
        return;
    }
    require(!dlinfo(library, RTLD_DI_LINKMAP, &map) &&
                usp_loader_find((uintptr_t)map->l_ld, &module) && usp_loaded_index(&module, &index),
            "no unwind tables");
    require(!usp_rule_table_build(&table, &memory, HOST, &index), "no table");

    struct tally tally = {0};
    struct dwarf_fde fde;
    for (uint64_t next = index.hdr.eh_frame, left = index.hdr.count;
         left-- && !usp_dwarf_fde_next(&index.section, &next, &fde);) {
        struct dwarf_row row = {.end = fde.start};
        while (row.end < fde.end && usp_dwarf_row(&fde, row.end, &row)) {
            compare_at(table, row.start, &tally);
            if (row.end - row.start > 1)
                compare_at(table, row.end - 1, &tally);
            if (row.end - row.start > 2)
                compare_at(table, row.start + (row.end - row.start) / 2, &tally);
            tally.rows++;
        }
        compare_at(table, fde.end, &(struct tally){0});
    }
    print_message("%s: %zu rows in %zu bytes; a rule at %zu of %zu addresses\n", map->l_name,
                  tally.rows, memory.size, tally.answered, tally.asked);
    assert_true(tally.rows > index.hdr.count && tally.answered > tally.asked / 4 * 3);
    pages_free(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"libc", rules_equal_the_interpreters, NULL, NULL, "libc.so.6"},
        {"libstdc++", rules_equal_the_interpreters, NULL, NULL, "libstdc++.so.6"},
        {"libcrypto", rules_equal_the_interpreters, NULL, NULL, "libcrypto.so.3"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
