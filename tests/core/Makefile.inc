check_PROGRAMS += tests/core/cache tests/core/calls tests/core/random
TESTS += tests/core/cache tests/core/calls tests/core/random tests/core/compilers.sh \
	tests/core/libraries.sh
EXTRA_DIST += tests/core/compilers.sh tests/core/cplusplus.cc tests/core/libraries.sh

tests_core_cache_LDADD = $(ENGINE_TEST_LIBS)

# compilers.sh builds these two again, with the drop-in's entry points.
tests_core_calls_SOURCES = tests/core/calls.c tests/core/frames.S
tests_core_calls_CPPFLAGS = $(AM_CPPFLAGS) -DNATIVE_ONLY
tests_core_calls_LDADD = $(PUBLIC_TEST_LIBS)

tests_core_random_SOURCES = tests/core/random.c tests/core/graph.c tests/core/graph.h \
	tests/core/frames.S
tests_core_random_CPPFLAGS = $(AM_CPPFLAGS) -DNATIVE_ONLY
tests_core_random_LDADD = $(PUBLIC_TEST_LIBS)
