check_PROGRAMS += tests/elf/query
tests_elf_query_LDADD = libengine.la -lpthread -ldl

check_PROGRAMS += tests/elf/parse tests/elf/keep
TESTS += tests/elf/parse tests/elf/keep
tests_elf_parse_LDADD = $(ENGINE_TEST_LIBS)
tests_elf_keep_LDADD = $(ENGINE_TEST_LIBS)

check_PROGRAMS += tests/fuzz/elf
tests_fuzz_elf_LDADD = $(FUZZ_DRIVER) libengine.la

TESTS += tests/elf/names.sh tests/elf/tables.sh tests/elf/compression.sh
EXTRA_DIST += tests/elf/names.sh tests/elf/tables.sh tests/elf/compression.sh \
	tests/elf/compare.sh tests/elf/sample.c
