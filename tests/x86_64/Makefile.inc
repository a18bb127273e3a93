check_PROGRAMS += tests/x86_64/instructions
TESTS += tests/x86_64/instructions
tests_x86_64_instructions_LDADD = $(ENGINE_TEST_LIBS)
