/* Guesses against the CFI of this machine's libraries, at a sample of their instructions. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "local/fde.h"
#include "local/host.h"
#include "local/loader.h"
#include "support/unit.h"

static const struct walk_ops ops = {.read_code = usp_code_read};

/* gcc's CFI goes by sp although there is a record, and the instructions may go by either. */
static bool agrees(shape_t guess, shape_t truth)
{
    /* It also notes that x30 has been loaded again only once sp moves. */
    if (shape_kind(guess) == SHAPE_LEAF && shape_kind(truth) == SHAPE_SP)
        return shape_offset(guess) == shape_slot(truth, true) + 8 + shape_gap(truth, true);
    bool by_record = shape_kind(guess) != shape_kind(truth) && shape_kind(guess) <= SHAPE_FP &&
                     shape_kind(truth) <= SHAPE_FP && shape_depth(truth, SAVE_FP) == 1;
    return shapes_agree(guess, truth) ||
           (by_record &&
            (shape_lacks_size(guess, true) || shape_gap(guess, true) == shape_gap(truth, true)));
}

static void guesses_agree_with_cfi(void **name)
{
    struct link_map *map;
    struct loaded module;
    struct dwarf_index index;
    struct dwarf_fde fde;
    struct walk walk = {.arch = HOST, .ops = &ops};
    long asked[2] = {0}, wrong[2] = {0}, unsure = 0, step = getenv("EVERY") ? 1 : 23, seen = 0;
    void *library = dlopen(*name, RTLD_LAZY);
    require(library && !dlinfo(library, RTLD_DI_LINKMAP, &map) &&
                usp_loader_find((uintptr_t)map->l_ld, &module) && usp_loaded_index(&module, &index),
            "no unwind tables");
    for (uint64_t next = index.hdr.eh_frame, left = index.hdr.count;
         left-- && !usp_dwarf_fde_next(&index.section, &next, &fde);) {
        struct code_info info = {.place = CODE_MODULE,
                                 .text = usp_loaded_segment(&module, fde.start, PF_X).address};
        for (uint64_t pc = fde.start; pc < fde.end; pc += 4) {
            bool is_call = *(const uint32_t *)pc >> 26 == 0x25;
            struct dwarf_row row;
            if (seen++ % step || !usp_dwarf_row(&fde, pc, &row) ||
                *(const uint32_t *)pc == 0xd503201f) /* padding has the row of what precedes it */
                continue;
            shape_t truth = HOST->reduce(&row, pc, !is_call);
            if (shape_kind(truth) > SHAPE_LEAF)
                continue;
            shape_t guess = HOST->guess(&walk, &info, is_call ? pc + 4 : pc, !is_call);
            asked[is_call]++;
            unsure += shape_kind(guess) == SHAPE_UNSURE;
            if (shape_kind(guess) != SHAPE_UNSURE && !agrees(guess, truth) && wrong[is_call]++ < 10)
                print_message("%s at %#lx: %#lx for %#lx\n", is_call ? "call" : "exact",
                              pc - module.bias, guess, truth);
        }
    }
    print_message(
        "%s: wrong at %ld of %ld calls, and at %ld of %ld other instructions; unsure at %ld\n",
        (const char *)*name, wrong[true], asked[true], wrong[false], asked[false], unsure);
    assert_true(asked[true] > 100 && wrong[true] <= asked[true] / 100);
    assert_true(wrong[false] <= asked[false] / 100 && unsure <= asked[false] / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"libc", guesses_agree_with_cfi, NULL, NULL, "libc.so.6"},
        {"libstdc++", guesses_agree_with_cfi, NULL, NULL, "libstdc++.so.6"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
