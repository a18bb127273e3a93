check_PROGRAMS += tests/x86_64/instructions
TESTS += tests/x86_64/instructions
tests_x86_64_instructions_LDADD = $(ENGINE_TEST_LIBS)

check_PROGRAMS += tests/x86_64/ends
TESTS += tests/x86_64/ends
tests_x86_64_ends_LDADD = $(PUBLIC_TEST_LIBS)
