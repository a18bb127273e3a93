/* The decoder against objdump, and the guesses against the CFI that they are not shown, on the
 * machine's libc or on the library that the argument names. */
#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "dwarf/index.h"
#include "x86_64/arch.h"
#include "x86_64/guess/decode.h"

static const char *library = "libc.so.6";

static struct {
    const struct link_map *map;
    struct span text;
    struct dwarf_section section;
    struct dwarf_hdr hdr;
    size_t reads;
} module;

static int describe_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (info->dlpi_addr != module.map->l_addr)
        return 0;
    for (const Elf64_Phdr *phdr = info->dlpi_phdr + info->dlpi_phnum; phdr-- > info->dlpi_phdr;) {
        uint64_t address = info->dlpi_addr + phdr->p_vaddr;
        struct span bytes = {(const uint8_t *)address, phdr->p_memsz, address};
        if (phdr->p_type == PT_GNU_EH_FRAME)
            usp_dwarf_hdr_parse(bytes, &module.hdr);
        if (phdr->p_type == PT_LOAD && phdr->p_flags & PF_X)
            module.text = bytes;
        if (phdr->p_type == PT_LOAD && span_holds(bytes, module.hdr.eh_frame, 1))
            module.section.bytes = bytes;
    }
    return 1;
}

static int load_module(void **state)
{
    (void)state;
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &module.map))
        return -1;
    dl_iterate_phdr(describe_module, NULL);
    return module.section.bytes.size ? 0 : -1;
}

static bool decode_at(uint64_t address, struct instruction *instruction)
{
    struct span code = span_from(module.text, address);
    return usp_decode(code.data, code.size, instruction);
}

/* What objdump's text says about the flow of control, or OP_OTHER. */
static enum operation listed_operation(const char *text)
{
    static const struct {
        const char *prefix;
        enum operation operation;
    } names[] = {{"call", OP_CALL}, {"ret", OP_RETURN}, {"push", OP_PUSH},
                 {"pop ", OP_POP},  {"popf", OP_POP},   {"leave", OP_LEAVE},
                 {"jmp", OP_JUMP},  {"j", OP_BRANCH},   {"ud2", OP_STOP}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strncmp(text, names[i].prefix, strlen(names[i].prefix)))
            return names[i].operation;
    return OP_OTHER;
}

/* The general register that objdump gives as the last operand, or CPU_NONE. */
static unsigned listed_destination(const char *text)
{
    static const char *const readers[] = {
        "cmp",     "test",   "bt ",  "push", "call",           "jmp",
        "notrack", "bnd",    "mul ", "div",  "idiv",           "nop",
        "wr",      "incssp", "out",  "scas", "xchg   %ax,%ax", "repnz scas",
        "tpause"};
    static const char *const names[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (!strncmp(text, readers[i], strlen(readers[i])))
            return CPU_NONE;
    const char *name = strrchr(text, '%');
    if (!name++ || strpbrk(name, "):,") || (!strncmp(text, "imul", 4) && !strchr(text, ',')))
        return CPU_NONE;
    if (name[0] == 'r' && isdigit(name[1]))
        return strtoul(name + 1, NULL, 10);
    name += name[0] == 'r' || name[0] == 'e';
    for (unsigned reg = 0; reg < COUNT_OF(names); reg++)
        if (name[0] == names[reg][0] &&
            (name[1] == names[reg][1] || (reg < 4 && (name[1] == 'l' || name[1] == 'h'))))
            return reg;
    return CPU_NONE;
}

static void decoder_agrees_with_objdump(void **state)
{
    (void)state;
    char line[1024];
    setenv("LIBRARY", module.map->l_name, 1);
    FILE *listing = popen("objdump -d --insn-width=15 \"$LIBRARY\"", "r");
    assert_non_null(listing);
    size_t count = 0, wrong = 0;
    while (fgets(line, sizeof line, listing)) {
        char *bytes, *text;
        uint64_t address = module.map->l_addr + strtoull(line, &bytes, 16);
        if (strncmp(bytes, ":\t", 2) != 0 || !(text = strchr(bytes += 2, '\t')))
            continue;
        size_t length = 0;
        while (bytes + 3 * length < text && bytes[3 * length] != ' ')
            length++;
        /* objdump joins fwait to the instruction after it. */
        if (!strncmp(bytes, "9b", 2) || strstr(text, "(bad)"))
            continue;

        struct instruction ours;
        enum operation listed = listed_operation(text + 1);
        count++;
        unsigned written = listed_destination(text + 1);
        if (!decode_at(address, &ours) || ours.length != length ||
            (written != CPU_NONE && !(ours.writes >> written & 1)) ||
            (listed == OP_JUMP ? ours.operation < OP_JUMP || ours.operation > OP_JUMP_TABLE
                               : listed != OP_OTHER && listed != ours.operation))
            if (wrong++ < 10)
                print_message("length %d, operation %d: %s", ours.length, ours.operation, line);
    }
    int status = pclose(listing);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 127) {
        print_message("objdump is not installed\n");
        skip();
    }
    assert_int_equal(status, 0);
    print_message("%zu instructions\n", count);
    assert_true(count > 1000);
    assert_int_equal(wrong, 0);
}

static size_t read_text(struct walk *walk, uint64_t address, void *buffer, size_t size)
{
    (void)walk;
    struct span rest = span_from(module.text, address);
    size = MIN(size, rest.size);
    if (size)
        memcpy(buffer, rest.data, size);
    module.reads++;
    return size;
}

enum outcome { RIGHT, WRONG_SAVES, WRONG, NOT_COMPARABLE, VERDICTS };

static enum outcome judge(shape_t shape, const struct dwarf_row *row)
{
    if (shape_kind(shape) == SHAPE_UNSURE)
        shape = shape_fallback(shape);
    enum shape_kind kind = shape_kind(shape);
    if (row->cfa.kind != RULE_REGISTER || row->rules[UNSPOOL_RIP].kind != RULE_OFFSET ||
        (row->cfa.reg != UNSPOOL_RSP && row->cfa.reg != UNSPOOL_RBP))
        return NOT_COMPARABLE;
    bool is_rsp = row->cfa.reg == UNSPOOL_RSP;
    /* A rehearsal needs the frame's values. The guess that it may fall back on does not. */
    if (kind == SHAPE_UNSURE && shape_offset(shape) == UNSURE_REHEARSED)
        return NOT_COMPARABLE;
    if (kind == SHAPE_UNSURE)
        return row->cfa.offset == (is_rsp ? 8 : 16) ? RIGHT : WRONG;
    /* The CFI of a frame with a frame pointer does not tell its size. */
    if (!is_rsp && kind == SHAPE_SP)
        return shape_depth(shape, SAVE_FP) == 1 ? NOT_COMPARABLE : WRONG;
    if (kind != (is_rsp ? SHAPE_SP : SHAPE_FP) || shape_offset(shape) + 8 != row->cfa.offset)
        return WRONG;

    for (unsigned field = 0; field < SAVE_COUNT; field++) {
        const struct dwarf_rule *rule = &row->rules[arch_x86_64.saved[field]];
        /* Compilers leave the rules of popped registers in force. */
        bool is_saved = rule->kind == RULE_OFFSET && (!is_rsp || -rule->offset <= row->cfa.offset);
        if (is_saved && shape_depth(shape, field) != -rule->offset / 8 - 1)
            return WRONG_SAVES;
    }
    return RIGHT;
}

/* Guesses at every `stride`th instruction, or at the return address of every such call. */
static void compare_guesses(bool is_exact, size_t stride)
{
    static const struct walk_ops ops = {.read_code = read_text};
    struct walk walk = {.arch = &arch_x86_64, .ops = &ops};
    struct code_info info = {.place = CODE_MODULE};
    size_t counts[VERDICTS] = {0}, seen = 0;
    module.reads = 0;

    struct dwarf_fde fde;
    for (uint64_t next = module.hdr.eh_frame; !usp_dwarf_fde_next(&module.section, &next, &fde);) {
        struct instruction now;
        for (uint64_t at = fde.start; at < fde.end && decode_at(at, &now); at += now.length) {
            if ((is_exact ? now.operation == OP_NOP : now.operation != OP_CALL) || seen++ % stride)
                continue;
            struct dwarf_row row;
            assert_true(usp_dwarf_row(&fde, at, &row));
            shape_t shape =
                usp_x86_64_guess(&walk, &info, is_exact ? at : at + now.length, is_exact);
            /* The CFI of makecontext's root claims a caller. */
            enum outcome verdict =
                usp_walk_is_coroutine_exit(&walk, fde.start) ? NOT_COMPARABLE : judge(shape, &row);
            if (shape_is_root(shape) && row.rules[UNSPOOL_RIP].kind != RULE_UNDEFINED)
                assert_int_equal(verdict, NOT_COMPARABLE);
            counts[verdict]++;
            if (shape_kind(shape) == SHAPE_END)
                assert_int_not_equal(shape_offset(shape), UNSPOOL_END_BAD_ADDRESS);
            else
                assert_true(shape & SHAPE_GUESSED);
        }
    }
    size_t total = counts[RIGHT] + counts[WRONG_SAVES] + counts[WRONG];
    print_message("%zu guesses: %zu wrong frames, %zu more with a wrong saved register; "
                  "%.1f reads each\n",
                  total, counts[WRONG], counts[WRONG_SAVES],
                  (double)module.reads / (double)(total + counts[NOT_COMPARABLE]));
    assert_true(total > 1000);
    assert_true(counts[RIGHT] >= total - total / 25);
}

static void guesses_at_return_addresses_agree_with_cfi(void **state)
{
    (void)state;
    compare_guesses(false, 1);
}

static void guesses_at_instructions_agree_with_cfi(void **state)
{
    (void)state;
    compare_guesses(true, 7);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        library = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoder_agrees_with_objdump),
        cmocka_unit_test(guesses_at_return_addresses_agree_with_cfi),
        cmocka_unit_test(guesses_at_instructions_agree_with_cfi),
    };
    return cmocka_run_group_tests(tests, load_module, NULL);
}
