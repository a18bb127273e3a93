check_PROGRAMS += tests/elf/parse
TESTS += tests/elf/parse
tests_elf_parse_LDADD = $(ENGINE_TEST_LIBS)
