TESTS += tests/cli/stack/stack.sh
EXTRA_DIST += tests/cli/stack/stack.sh tests/cli/stack/blocked.c tests/cli/stack/target.c
TESTS += tests/cli/stack/crash.sh
EXTRA_DIST += tests/cli/stack/crash.c tests/cli/stack/crash.sh
