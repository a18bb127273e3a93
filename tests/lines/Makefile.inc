check_PROGRAMS += tests/lines/intervals tests/lines/library
tests_lines_intervals_LDADD = $(ENGINE_TEST_LIBS)
tests_lines_library_CFLAGS = $(AM_CFLAGS) -g
tests_lines_library_LDADD = $(PUBLIC_TEST_LIBS) -ldl

LINES_TESTS = tests/lines/compilers.sh tests/lines/crash.sh tests/lines/files.sh
TESTS += tests/lines/intervals tests/lines/library $(LINES_TESTS)
EXTRA_DIST += $(LINES_TESTS) tests/lines/common.sh tests/lines/compare.py tests/lines/crash.c \
	tests/lines/other.c tests/lines/packages.sh tests/lines/sample.c tests/lines/sample.cc \
	tests/lines/sample.h
