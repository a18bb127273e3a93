check_PROGRAMS += tests/walk/calls tests/walk/random tests/walk/rules
TESTS += tests/walk/calls tests/walk/random tests/walk/rules tests/walk/compilers.sh \
	tests/walk/libraries.sh
EXTRA_DIST += tests/walk/compilers.sh tests/walk/cplusplus.cc tests/walk/libraries.sh

# compilers.sh builds these two again, with the drop-in's entry points.
tests_walk_calls_SOURCES = tests/walk/calls.c tests/walk/frames.S
tests_walk_calls_CPPFLAGS = $(AM_CPPFLAGS) -DNATIVE_ONLY
tests_walk_calls_LDADD = $(PUBLIC_TEST_LIBS)

tests_walk_random_SOURCES = tests/walk/random.c tests/walk/graph.c tests/walk/graph.h \
	tests/walk/frames.S
tests_walk_random_CPPFLAGS = $(AM_CPPFLAGS) -DNATIVE_ONLY
tests_walk_random_LDADD = $(PUBLIC_TEST_LIBS)

tests_walk_rules_LDADD = $(ENGINE_TEST_LIBS) -ldl
