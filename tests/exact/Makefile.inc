TESTS += tests/exact/edges.sh tests/exact/musl.sh tests/exact/oracle.sh
EXTRA_DIST += \
	tests/exact/compiled.c \
	tests/exact/edges.c tests/exact/edges.sh \
	tests/exact/libraries.c tests/exact/musl.sh \
	tests/exact/oracle.c tests/exact/oracle.h tests/exact/oracle.sh \
	tests/exact/unusual.S
