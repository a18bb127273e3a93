TESTS += tests/exact/edges.sh tests/exact/musl.sh tests/exact/oracle.sh tests/exact/switches.sh
EXTRA_DIST += \
	tests/exact/compiled.c \
	tests/exact/edges.c tests/exact/edges.sh \
	tests/exact/ledger.h tests/exact/libraries.c tests/exact/musl.sh \
	tests/exact/oracle.c tests/exact/oracle.h tests/exact/oracle.sh tests/exact/outside.h \
	tests/exact/skipping.c tests/exact/switches.c tests/exact/switches.sh tests/exact/thrower.cc \
	tests/exact/unusual.S
