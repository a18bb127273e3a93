/* Rule tables and the short way to a shape, against the interpreter, at every row of this machine's
 * libraries. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "local/host.h"
#include "local/loader.h"
#include "local/trace.h"
#include "support/random.h"
#include "support/unit.h"
#include "walk/resolve.h"
#include "walk/rule_table.h"

struct tally {
    size_t rows, asked, answered, usual;
};

static struct walk walk;

/* Whether the short way answers; it must then give `shape`. */
static bool is_usual(const struct span *section, uint64_t fde, uint64_t pc, bool is_exact,
                     shape_t shape)
{
    shape_t usual = HOST->usual_shape ? HOST->usual_shape(&walk, section, fde, pc, is_exact)
                                      : shape_make(SHAPE_GENERAL, 0);
    require(shape_kind(usual) == SHAPE_GENERAL || usual == shape,
            "%#lx for %#lx, by the FDE at offset %#lx, exact %d", usual, shape,
            fde - section->address, is_exact);
    return shape_kind(usual) != SHAPE_GENERAL;
}

static void compare_at(struct rule_table table, const struct dwarf_index *index,
                       const struct dwarf_fde *fde, uint64_t address, struct tally *tally)
{
    for (int is_exact = 0; is_exact < 2 && address - table.start < table.size; is_exact++) {
        uint64_t pc = address + !is_exact;
        rule_t rule = rule_table_find(table, pc, is_exact);
        shape_t shape = usp_resolve(&walk, pc, is_exact);
        require(!rule || rule == rule_of(shape), "rule %#x at offset %#lx, exact %d",
                (uint16_t)rule, address - table.start, is_exact);
        tally->asked += is_exact;
        tally->answered += is_exact && rule;
        tally->usual +=
            is_usual(&index->section.bytes, fde->fde_record.address, pc, is_exact, shape) &&
            is_exact;
    }
}

/* Changes two bytes of the FDE or its CIE in `copy`, which is one of the section, and puts them
 * back.
 */
static void compare_damaged(const struct dwarf_section *copy, const struct dwarf_fde *fde,
                            uint64_t *seed)
{
    static const uint8_t opcodes[] = {0,    2,    3,    0x0a, 0x0b, 0x0c,
                                      0x0d, 0x0e, 0x2e, 0x86, 0xc6, 0x8c};
    uint8_t *places[2], former[2];
    for (int i = 0; i < 2; i++) {
        struct span record = random_below(seed, 8) ? fde->fde_record : fde->cie_record;
        uint8_t *bytes = (uint8_t *)span_from(copy->bytes, record.address).data;
        require(bytes, "a record lies outside its section");
        places[i] = bytes + random_below(seed, record.size);
        former[i] = *places[i];
        *places[i] = i ? opcodes[random_below(seed, COUNT_OF(opcodes))] : random_next(seed);
    }
    for (int is_exact = 0; is_exact < 2; is_exact++) {
        uint64_t address = fde->start + random_below(seed, fde->end - fde->start);
        struct code_info info = {.place = CODE_MODULE};
        bool covers = usp_dwarf_fde_at(copy, fde->fde_record.address, &info.fde) &&
                      address >= info.fde.start && address < info.fde.end;
        shape_t shape = usp_resolve_described(&walk, address + !is_exact, is_exact,
                                              covers ? END_NONE : UNSPOOL_END_BAD_INFO, &info);
        is_usual(&copy->bytes, fde->fde_record.address, address + !is_exact, is_exact, shape);
    }
    *places[1] = former[1];
    *places[0] = former[0];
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

    struct dwarf_section copy = index.section;
    void *bytes = malloc(copy.bytes.size);
    require(bytes, "no memory");
    copy.bytes.data = memcpy(bytes, copy.bytes.data, copy.bytes.size);
    uint64_t seed = 1;
    struct tally tally = {0};
    struct dwarf_fde fde;
    for (uint64_t next = index.hdr.eh_frame, left = index.hdr.count;
         left-- && !usp_dwarf_fde_next(&index.section, &next, &fde);) {
        struct dwarf_row row = {.end = fde.start};
        while (row.end < fde.end && usp_dwarf_row(&fde, row.end, &row)) {
            compare_at(table, &index, &fde, row.start, &tally);
            if (row.end - row.start > 1)
                compare_at(table, &index, &fde, row.end - 1, &tally);
            if (row.end - row.start > 2)
                compare_at(table, &index, &fde, row.start + (row.end - row.start) / 2, &tally);
            tally.rows++;
        }
        compare_at(table, &index, &fde, fde.end, &(struct tally){0});
        for (int i = 0; HOST->usual_shape && i < 20; i++)
            compare_damaged(&copy, &fde, &seed);
    }
    print_message("%s: %zu rows in %zu bytes; a rule at %zu of %zu addresses\n", map->l_name,
                  tally.rows, memory.size, tally.answered, tally.asked);
    assert_true(tally.rows > index.hdr.count && tally.answered > tally.asked / 4 * 3);
    assert_true(!HOST->usual_shape || tally.usual > tally.asked / 4 * 3);
    pages_free(&memory);
    free(bytes);
}

int main(void)
{
    static ucontext_t context;
    usp_local_start(&walk, &context, false);
    const struct CMUnitTest tests[] = {
        {"libc", rules_equal_the_interpreters, NULL, NULL, "libc.so.6"},
        {"libstdc++", rules_equal_the_interpreters, NULL, NULL, "libstdc++.so.6"},
        {"libcrypto", rules_equal_the_interpreters, NULL, NULL, "libcrypto.so.3"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
