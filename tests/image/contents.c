/* Sections that are read a block at a time, against the bytes that went into them. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "image/contents.h"
#include "image/decompressors.h"
#include "support/random.h"
#include "support/unit.h"

enum { SMALL = 1000000, LARGE = 34000000 };

struct fixture {
    uint8_t *truth, *stored;
    size_t size, bytes_read;
    struct elf_file file;
    struct contents contents;
};

static size_t read_stored(void *arg, uint64_t position, void *buffer, size_t size)
{
    struct fixture *fixture = arg;
    memcpy(buffer, fixture->stored + position, size);
    fixture->bytes_read += size;
    return size;
}

static void set_up(struct fixture *fixture, size_t size, bool is_packed)
{
    int (*compress)(void *to, unsigned long *room, const void *from, unsigned long size, int level);
    void *zlib = dlopen("libz.so.1", RTLD_NOW);
    if (is_packed && !zlib)
        skip();
    *fixture = (struct fixture){calloc(size, 1), malloc(size), .size = size};
    require(fixture->truth && fixture->stored, "out of memory");
    /* Each stretch repeats an earlier one, so a stream that has lost its window goes wrong. */
    uint64_t seed = 1;
    for (size_t at = 0; at < size; at++)
        fixture->truth[at] =
            at < 1000 || at % 251 == 0 ? random_next(&seed) : fixture->truth[at - 1000];

    Elf64_Shdr shdr = {.sh_size = size};
    if (is_packed) {
        Elf64_Chdr head = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = size};
        unsigned long room = size - sizeof head;
        compress = dlsym(zlib, "compress2");
        assert_int_equal(compress(fixture->stored + sizeof head, &room, fixture->truth, size, 1),
                         0);
        memcpy(fixture->stored, &head, sizeof head);
        shdr = (Elf64_Shdr){.sh_flags = SHF_COMPRESSED, .sh_size = sizeof head + room};
        assert_true(usp_decompressor_load(-UNSPOOL_ENOZLIB));
    } else {
        memcpy(fixture->stored, fixture->truth, size);
    }
    fixture->file = (struct elf_file){.read = read_stored, .arg = fixture, .size = shdr.sh_size};
    assert_int_equal(usp_contents_open(&fixture->contents, &fixture->file, &shdr), 0);
}

static void tear_down(struct fixture *fixture)
{
    usp_contents_free(&fixture->contents);
    free(fixture->truth);
    free(fixture->stored);
}

static void check_range(struct fixture *fixture, size_t offset, size_t size)
{
    assert_int_equal(usp_contents_fill(&fixture->contents, &fixture->file, offset, size), 0);
    assert_true(contents_have(&fixture->contents, offset, size));
    assert_false(
        memcmp((uint8_t *)fixture->contents.bytes.data + offset, fixture->truth + offset, size));
}

static void check_at_random(struct fixture *fixture)
{
    for (uint64_t i = 0, seed = 2; i < 40; i++) {
        size_t offset = random_below(&seed, fixture->size);
        size_t size = 1 + random_below(&seed, i % 2 ? 300000 : 100);
        check_range(fixture, offset, MIN(size, fixture->size - offset));
        if (i % 8 == 7) {
            usp_contents_shed(&fixture->contents);
            assert_false(contents_have(&fixture->contents, offset, 1));
        }
    }
}

TEST(a_section_is_read_only_as_far_as_it_is_wanted)
{
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        struct fixture fixture;
        set_up(&fixture, SMALL, is_packed);
        check_range(&fixture, 100, 100);
        assert_false(contents_have(&fixture.contents, SMALL / 4, 1));
        check_at_random(&fixture);
        check_range(&fixture, 0, SMALL);
        tear_down(&fixture);
    }
}

TEST(a_large_stream_is_neither_kept_nor_inflated_from_its_start_again)
{
    struct fixture fixture;
    set_up(&fixture, LARGE, true);
    check_range(&fixture, LARGE - 1, 1);
    assert_in_range(usp_contents_bytes(&fixture.contents), 1, LARGE / 10);
    fixture.bytes_read = 0;
    check_range(&fixture, LARGE / 10 * 9, 1);
    assert_in_range(fixture.bytes_read, 1, fixture.file.size / 4);
    check_at_random(&fixture);
    tear_down(&fixture);
}

TEST(a_stream_that_is_cut_off_gives_what_comes_before)
{
    struct fixture fixture;
    set_up(&fixture, SMALL, true);
    fixture.contents.stored.size /= 2;
    assert_int_equal(usp_contents_fill(&fixture.contents, &fixture.file, SMALL - 1, 1),
                     -UNSPOOL_ENOTELF);
    assert_false(contents_have(&fixture.contents, SMALL - 1, 1));
    check_range(&fixture, 0, SMALL / 4);
    tear_down(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_section_is_read_only_as_far_as_it_is_wanted),
        cmocka_unit_test(a_large_stream_is_neither_kept_nor_inflated_from_its_start_again),
        cmocka_unit_test(a_stream_that_is_cut_off_gives_what_comes_before)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
