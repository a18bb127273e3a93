RACE_TESTS = tests/races/cache.sh tests/races/code.sh tests/races/tables.sh
TESTS += $(RACE_TESTS)
EXTRA_DIST += $(RACE_TESTS) tests/races/jit.c tests/races/leases.c tests/races/modules.c \
	tests/races/patch.c tests/races/races.h tests/races/traces.c tests/races/wordmap.c \
	tests/races/epochs.c tests/races/holds.c tests/races/lookups.c tests/races/slots.c \
	tests/races/prepare.c tests/races/unload.c tests/races/witnesses.c tests/races/eviction.c \
	tests/races/findings.c tests/races/listed.c tests/races/locks.c tests/races/shelf.c \
	tests/races/stacks.c tests/races/places.c tests/races/shapes.c tests/races/plugins.sh \
	tests/races/tsan.sh
