TESTS += tests/local/kinds.sh tests/local/files.sh
if HOST_X86_64
TESTS += tests/local/loaders.sh tests/local/warm.sh
endif
EXTRA_DIST += tests/local/kinds.sh tests/local/files.sh tests/local/loaders.sh \
	tests/local/build.sh tests/local/early.c tests/local/host.c tests/local/library.c \
	tests/local/warm.c tests/local/warm.sh

check_PROGRAMS += tests/local/modules
TESTS += tests/local/modules
tests_local_modules_LDADD = $(ENGINE_TEST_LIBS)
