HARM_TESTS = tests/harm/signals.sh tests/harm/resources.sh tests/harm/damage.sh tests/harm/races.sh
TESTS += $(HARM_TESTS)
EXTRA_DIST += $(HARM_TESTS) tests/harm/allocations.h tests/harm/altstack.c tests/harm/corrupt.c \
	tests/harm/denied.c tests/harm/effects.c tests/harm/filter.h tests/harm/fixtures.sh \
	tests/harm/fork.c tests/harm/freed.c tests/harm/harm.h \
	tests/harm/late.c tests/harm/memory.c tests/harm/places.h tests/harm/plugin.S \
	tests/harm/quiet.c tests/harm/depths.c tests/harm/reuse.c tests/harm/storm.cc tests/harm/atfork.c \
	tests/harm/described.c tests/harm/flipped.c tests/harm/switched.c
