TESTS += tests/cli/stack/stack.sh
EXTRA_DIST += tests/cli/stack/stack.sh tests/cli/stack/blocked.c tests/cli/stack/target.c
