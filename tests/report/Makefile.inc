check_LTLIBRARIES += tests/report/libharness.la
tests_report_libharness_la_SOURCES = tests/report/builder.c tests/report/builder.h \
	tests/report/harness.c tests/report/harness.h
REPORT_TEST_LIBS = tests/report/libharness.la libcli.la $(PUBLIC_TEST_LIBS)

check_PROGRAMS += tests/report/reading tests/report/stacks tests/report/writing
TESTS += tests/report/reading tests/report/stacks tests/report/writing
tests_report_reading_LDADD = $(REPORT_TEST_LIBS)
tests_report_stacks_LDADD = $(REPORT_TEST_LIBS)
tests_report_writing_LDADD = $(REPORT_TEST_LIBS)

check_PROGRAMS += tests/report/synthesize
tests_report_synthesize_LDADD = tests/report/libharness.la
TESTS += tests/report/command.sh tests/report/perf.sh
EXTRA_DIST += tests/report/command.sh tests/report/perf.sh tests/report/workload.cc
