check_LTLIBRARIES += tests/cli/perf/libharness.la
tests_cli_perf_libharness_la_SOURCES = tests/cli/perf/builder.c tests/cli/perf/builder.h \
	tests/cli/perf/harness.c tests/cli/perf/harness.h
PERF_TEST_LIBS = tests/cli/perf/libharness.la $(CLI_TEST_LIBS)

check_PROGRAMS += tests/cli/perf/reading tests/cli/perf/stacks
TESTS += tests/cli/perf/reading tests/cli/perf/stacks
tests_cli_perf_reading_LDADD = $(PERF_TEST_LIBS)
tests_cli_perf_stacks_LDADD = $(PERF_TEST_LIBS)

check_PROGRAMS += tests/cli/perf/synthesize
tests_cli_perf_synthesize_LDADD = tests/cli/perf/libharness.la
TESTS += tests/cli/perf/command.sh tests/cli/perf/details.sh tests/cli/perf/perf.sh
EXTRA_DIST += tests/cli/perf/command.sh tests/cli/perf/perf.sh tests/cli/perf/workload.cc \
	tests/cli/perf/details.cc tests/cli/perf/details.sh tests/cli/perf/server.py
