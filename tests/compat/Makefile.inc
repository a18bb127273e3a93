COMPAT_TEST_SOURCES = tests/compat/common.h tests/compat/frames.S tests/compat/generated.h
COMPAT_TEST_LIBS = libcompat.la -lcmocka -lpthread

TESTS += tests/compat/abi.sh
if HOST_X86_64
check_PROGRAMS += tests/compat/accessors tests/compat/cursor tests/compat/procedure \
	tests/compat/coredump tests/compat/sampler tests/compat/tracer
TESTS += tests/compat/accessors tests/compat/cursor tests/compat/procedure tests/compat/tracer.sh
endif
EXTRA_DIST += tests/compat/abi.sh tests/compat/cleanup.cc tests/compat/client.c \
	tests/compat/layout.c tests/compat/plugin.S tests/compat/program.S tests/compat/tracer.sh

tests_compat_accessors_SOURCES = tests/compat/accessors.c $(COMPAT_TEST_SOURCES)
tests_compat_accessors_LDADD = $(COMPAT_TEST_LIBS)
tests_compat_cursor_SOURCES = tests/compat/cursor.c $(COMPAT_TEST_SOURCES)
tests_compat_cursor_LDADD = $(COMPAT_TEST_LIBS)
tests_compat_procedure_SOURCES = tests/compat/procedure.c $(COMPAT_TEST_SOURCES)
tests_compat_procedure_LDADD = $(COMPAT_TEST_LIBS)
tests_compat_coredump_SOURCES = tests/compat/coredump.c tests/compat/tracee.h $(COMPAT_TEST_SOURCES)
tests_compat_coredump_LDADD = $(COMPAT_TEST_LIBS) -ldl
tests_compat_sampler_SOURCES = tests/compat/sampler.c tests/compat/tracee.h $(COMPAT_TEST_SOURCES)
tests_compat_sampler_LDADD = $(COMPAT_TEST_LIBS) -ldl
tests_compat_tracer_SOURCES = tests/compat/tracer.c tests/compat/tracee.h $(COMPAT_TEST_SOURCES)
tests_compat_tracer_LDADD = $(COMPAT_TEST_LIBS) -ldl
