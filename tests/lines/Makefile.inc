LINES_TESTS = tests/lines/compilers.sh
TESTS += $(LINES_TESTS)
EXTRA_DIST += $(LINES_TESTS) tests/lines/common.sh tests/lines/compare.py tests/lines/sample.c \
	tests/lines/sample.h tests/lines/other.c tests/lines/sample.cc
