check_PROGRAMS += tests/jit/registry
tests_jit_registry_SOURCES = tests/jit/registry.c tests/jit/generate.h
tests_jit_registry_LDADD = $(ENGINE_TEST_LIBS)

TESTS += tests/jit/registry tests/jit/traces.sh
EXTRA_DIST += tests/jit/linkage.c tests/jit/traces.c tests/jit/traces.sh
