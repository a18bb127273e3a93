check_PROGRAMS += tests/cli/profile/writing
TESTS += tests/cli/profile/writing
tests_cli_profile_writing_LDADD = $(CLI_TEST_LIBS)
EXTRA_DIST += tests/cli/profile/written.h
