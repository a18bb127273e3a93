check_PROGRAMS += tests/exact/instructions
tests_exact_instructions_LDADD = $(ENGINE_TEST_LIBS)

check_PROGRAMS += tests/fuzz/code
tests_fuzz_code_LDADD = $(FUZZ_DRIVER) libengine.la

TESTS += tests/exact/instructions tests/exact/edges.sh tests/exact/musl.sh tests/exact/oracle.sh
EXTRA_DIST += \
	tests/exact/compiled.c \
	tests/exact/edges.c tests/exact/edges.sh \
	tests/exact/libraries.c tests/exact/musl.sh \
	tests/exact/oracle.c tests/exact/oracle.h tests/exact/oracle.sh \
	tests/exact/unusual.S
