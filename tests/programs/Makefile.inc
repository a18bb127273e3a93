TESTS += tests/programs/kinds.sh tests/programs/files.sh tests/programs/loaders.sh
EXTRA_DIST += tests/programs/kinds.sh tests/programs/files.sh tests/programs/loaders.sh \
	tests/programs/build.sh tests/programs/early.c tests/programs/host.c tests/programs/library.c
