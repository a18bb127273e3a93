HOST_TESTS = tests/hosts/checkers.sh tests/hosts/keys.sh tests/hosts/llvm.sh tests/hosts/sandboxes.sh
TESTS += $(HOST_TESTS)
EXTRA_DIST += $(HOST_TESTS) tests/hosts/glibc.sh tests/hosts/checked.c tests/hosts/filtered.c \
	tests/hosts/keys.c tests/hosts/thrower.cc tests/hosts/wild.c
