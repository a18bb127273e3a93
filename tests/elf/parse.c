/* The ELF reader, on hand-made bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "elf/layout.h"
#include "elf/note.h"
#include "elf/symbol.h"
#include "x86_64/arch.h"

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr phdrs[24];
    Elf64_Shdr first_section;
    uint32_t notes[16];
};

static struct image image_with(int phdr_count)
{
    return (struct image){.header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                                     .e_machine = EM_X86_64,
                                     .e_phoff = offsetof(struct image, phdrs),
                                     .e_phentsize = sizeof(Elf64_Phdr),
                                     .e_phnum = phdr_count}};
}

static Elf64_Phdr load(uint32_t flags, uint64_t offset, uint64_t address, uint64_t size)
{
    return (Elf64_Phdr){PT_LOAD, flags, offset, address, address, size, size, 0x1000};
}

static struct elf_layout layout_of(const struct image *image)
{
    struct elf_file file;
    struct elf_layout layout;
    assert_int_equal(usp_elf_open_bytes(&file, image, sizeof *image), 0);
    assert_true(usp_elf_layout(&file, &layout));
    return layout;
}

static void foreign_and_damaged_files_differ(void **state)
{
    (void)state;
    struct elf_file file;
    struct image image = image_with(0);
    for (size_t size = 0; size < sizeof image.header; size++)
        assert_int_equal(usp_elf_open_bytes(&file, &image, size), -UNSPOOL_ENOTELF);
    image.header.e_machine = EM_AARCH64;
    assert_int_equal(usp_elf_open_bytes(&file, &image, sizeof image), 0);
    assert_int_equal(file.machine, EM_AARCH64);
    image.header.e_ident[EI_CLASS] = ELFCLASS32;
    assert_int_equal(usp_elf_open_bytes(&file, &image, sizeof(Elf32_Ehdr)), -UNSPOOL_EFOREIGN);
    image.header.e_ident[1] = 'e';
    assert_int_equal(usp_elf_open_bytes(&file, &image, sizeof image), -UNSPOOL_ENOTELF);
}

static void large_counts_come_from_the_first_section(void **state)
{
    (void)state;
    struct elf_file file;
    struct image image = image_with(PN_XNUM);
    image.header.e_shoff = offsetof(struct image, first_section);
    image.header.e_shentsize = sizeof(Elf64_Shdr);
    image.header.e_shstrndx = SHN_XINDEX;
    image.first_section = (Elf64_Shdr){.sh_info = 70000, .sh_size = 80000, .sh_link = 79999};
    assert_int_equal(usp_elf_open_bytes(&file, &image, sizeof image), 0);
    assert_int_equal(file.phdr_count, 70000);
    assert_int_equal(file.shdr_count, 80000);
    assert_int_equal(file.shdr_names, 79999);
    Elf64_Phdr phdr;
    assert_false(usp_elf_phdr(&file, 69999, &phdr));
}

static void build_id_follows_a_note_of_wider_alignment(void **state)
{
    (void)state;
    enum { GNU = 0x554e47 };
    static const uint32_t notes[] = {4, 4, NT_GNU_PROPERTY_TYPE_0, GNU, 1,          0,
                                     4, 5, NT_GNU_BUILD_ID,        GNU, 0x04030201, 5};
    struct image image = image_with(1);
    memcpy(image.notes, notes, sizeof notes);
    image.phdrs[0] = (Elf64_Phdr){
        .p_type = PT_NOTE, .p_offset = offsetof(struct image, notes), .p_filesz = 45, .p_align = 8};

    struct elf_file file;
    struct build_id id;
    assert_int_equal(usp_elf_open_bytes(&file, &image, sizeof image), 0);
    usp_elf_build_id(&file, &id);
    assert_true(build_id_is(&id, "\1\2\3\4\5", 5));
    image.phdrs[0].p_filesz--;
    usp_elf_build_id(&file, &id);
    assert_int_equal(id.size, 0);

    struct span rest = {(const uint8_t *)notes, 45, 0};
    struct elf_note note;
    assert_true(usp_elf_note_next(&rest, 8, &note));
    assert_true(usp_elf_note_next(&rest, 8, &note));
    assert_int_equal(note.desc.address, 40);
    assert_int_equal(note.desc.size, 5);
    assert_false(usp_elf_note_next(&rest, 8, &note));
}

/* As lld lays out a small program: all segments are in the file's first page. */
static void a_shared_page_is_taken_for_code(void **state)
{
    (void)state;
    struct image image = image_with(3);
    image.phdrs[0] = load(PF_R, 0, 0, 0x5e0);
    image.phdrs[1] = load(PF_R | PF_X, 0x5e0, 0x15e0, 0x200);
    image.phdrs[2] = load(PF_R | PF_W, 0x7e0, 0x27e0, 0x100);
    struct elf_layout layout = layout_of(&image);

    uint64_t value;
    assert_true(usp_elf_layout_bias(&layout, 0x501000, 0x1000, 0, &value));
    assert_int_equal(value, 0x500000);
    assert_false(usp_elf_layout_bias(&layout, 0x501000, 0x1000, 0x1000, &value));
    assert_true(usp_elf_layout_address(&layout, 0x7e0, &value));
    assert_int_equal(value, 0x27e0);
    assert_false(usp_elf_layout_address(&layout, 0x8e0, &value));
}

static void larger_pages_are_shared_by_more_code(void **state)
{
    (void)state;
    struct image image = image_with(2);
    image.phdrs[0] = load(PF_R | PF_X, 0, 0, 0x25400);
    image.phdrs[1] = load(PF_R | PF_X, 0x25400, 0x35400, 0x14000);
    struct elf_layout layout = layout_of(&image);

    for (uint64_t page = 4 << 10, bias; page <= 64 << 10; page *= 4) {
        for (const Elf64_Phdr *phdr = image.phdrs; phdr < image.phdrs + 2; phdr++) {
            uint64_t lead = phdr->p_offset % page;
            assert_true(usp_elf_layout_bias(&layout, 0x500000 + phdr->p_vaddr - lead,
                                            (lead + phdr->p_filesz + page - 1) & -page,
                                            phdr->p_offset - lead, &bias));
            assert_int_equal(bias, 0x500000);
        }
    }
}

static void code_is_kept_among_many_segments(void **state)
{
    (void)state;
    struct image image = image_with(24);
    for (int i = 0; i < 24; i++)
        image.phdrs[i] = load(i % 4 == 3 ? PF_X : PF_R, i * 0x1000, i * 0x3000, 0x1000);
    struct elf_layout layout = layout_of(&image);
    for (int i = 3; i < 24; i += 4) {
        uint64_t address;
        assert_true(usp_elf_layout_address(&layout, i * 0x1000, &address));
        assert_int_equal(address, i * 0x3000);
    }
}

static void strings_are_cut_and_bounded(void **state)
{
    (void)state;
    char bytes[200], buffer[8];
    memset(bytes, 'x', sizeof bytes);
    bytes[150] = '\0';
    struct elf_file file = {.arg = bytes, .size = sizeof bytes};
    struct elf_extent strings = {.size = sizeof bytes};
    assert_int_equal(usp_elf_string(&file, strings, 0, buffer, sizeof buffer), 150);
    assert_string_equal(buffer, "xxxxxxx");
    assert_int_equal(usp_elf_string(&file, strings, 148, NULL, 0), 2);
    assert_int_equal(usp_elf_string(&file, strings, 151, buffer, sizeof buffer), 0);
    assert_string_equal(buffer, "");
}

static void aliases_are_ranked(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum elf_reach reach;
    } best_first[] = {
        {"open", REACH_EXPORTED},         {"open64", REACH_EXPORTED}, {"op", REACH_EXPORTED_WEAK},
        {"__open", REACH_EXPORTED},       {"o", REACH_WEAK},          {"_o", REACH_GLOBAL},
        {"open.localalias", REACH_LOCAL}, {"__GI_open", REACH_LOCAL},
    };
    for (size_t i = 0; i < COUNT_OF(best_first); i++)
        for (size_t j = 0; j < COUNT_OF(best_first); j++)
            assert_int_equal(usp_elf_alias_is_better(best_first[i].name, best_first[i].reach,
                                                     best_first[j].name, best_first[j].reach),
                             i < j);
}

/* Forms that the linkers here may no longer write, or not yet. */
static void stubs_of_other_linker_versions(void **state)
{
    (void)state;
    static const char bytes[] =
        "\xf2\xff\x25\x00\x01\x00\x00\x90"                                 /* -z bndplt */
        "\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x02\x00\x00\x0f\x1f\x44\x00\x00" /* IBT with bnd */
        "\x41\xbb\x07\x00\x00\x00\xff\x25\x00\x03\x00\x00\xcc\xcc\xcc\xcc" /* mold 2 */
        "\xf3\x0f\x1e\xfa\x68\x09\x00\x00\x00\xf2\xe9\x00\x00\x00\x00\x90" /* lazy, with bnd */
        "\xff\x25\x00";
    static const struct plt_stub expected[] = {{0x1000, 0x1107, 8, false},
                                               {0x1008, 0x1213, 16, false},
                                               {0x1018, 0x1324, 16, false},
                                               {0x1028, 9, 16, true}};
    struct span code = {(const uint8_t *)bytes, sizeof bytes - 1, 0x1000};
    struct plt_stub stub;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(usp_x86_64_plt_next(&code, &stub));
        assert_int_equal(stub.address, expected[i].address);
        assert_int_equal(stub.target, expected[i].target);
        assert_int_equal(stub.size, expected[i].size);
        assert_int_equal(stub.is_lazy, expected[i].is_lazy);
    }
    assert_false(usp_x86_64_plt_next(&code, &stub));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_and_damaged_files_differ),
        cmocka_unit_test(large_counts_come_from_the_first_section),
        cmocka_unit_test(build_id_follows_a_note_of_wider_alignment),
        cmocka_unit_test(a_shared_page_is_taken_for_code),
        cmocka_unit_test(larger_pages_are_shared_by_more_code),
        cmocka_unit_test(code_is_kept_among_many_segments),
        cmocka_unit_test(strings_are_cut_and_bounded),
        cmocka_unit_test(aliases_are_ranked),
        cmocka_unit_test(stubs_of_other_linker_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
