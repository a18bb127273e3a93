TESTS += tests/stack/stack.sh
EXTRA_DIST += tests/stack/stack.sh tests/stack/target.c
