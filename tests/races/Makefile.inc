RACE_TESTS = tests/races/cache.sh tests/races/code.sh
TESTS += $(RACE_TESTS)
EXTRA_DIST += tests/races/eviction.c
EXTRA_DIST += $(RACE_TESTS) tests/races/jit.c tests/races/leases.c tests/races/modules.c \
	tests/races/patch.c tests/races/prepare.c tests/races/races.h tests/races/traces.c tests/races/wordmap.c
