TESTS += tests/ids/ids.sh
EXTRA_DIST += tests/ids/ids.sh tests/ids/library.c tests/ids/names.h tests/ids/plugins.c \
	tests/ids/races.c tests/ids/table.c
