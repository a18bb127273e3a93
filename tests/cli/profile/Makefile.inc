check_PROGRAMS += tests/cli/profile/names tests/cli/profile/writing
TESTS += tests/cli/profile/names tests/cli/profile/writing
tests_cli_profile_names_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_cli_profile_names_LDADD = $(CLI_TEST_LIBS)
tests_cli_profile_writing_LDADD = $(CLI_TEST_LIBS)
EXTRA_DIST += tests/cli/profile/written.h

check_PROGRAMS += tests/cli/profile/filter
tests_cli_profile_filter_LDADD = libcli.la
TESTS += tests/cli/profile/rust.sh
EXTRA_DIST += tests/cli/profile/rust.sh
