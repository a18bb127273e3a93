COMPAT_TEST_SOURCES = tests/compat/common.h tests/compat/frames.S tests/compat/generated.h
COMPAT_TEST_LIBS = libcompat.la -lcmocka -lpthread

check_PROGRAMS += tests/compat/cursor tests/compat/procedure
TESTS += tests/compat/cursor tests/compat/procedure

tests_compat_cursor_SOURCES = tests/compat/cursor.c $(COMPAT_TEST_SOURCES)
tests_compat_cursor_LDADD = $(COMPAT_TEST_LIBS)
tests_compat_procedure_SOURCES = tests/compat/procedure.c $(COMPAT_TEST_SOURCES)
tests_compat_procedure_LDADD = $(COMPAT_TEST_LIBS)
