TESTS += tests/harm/races.sh
EXTRA_DIST += tests/harm/races.sh tests/harm/atfork.c tests/harm/described.c \
	tests/harm/flipped.c tests/harm/switched.c
