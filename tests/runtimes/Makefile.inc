TESTS += tests/runtimes/frames.sh tests/runtimes/go.sh
EXTRA_DIST += \
	tests/runtimes/frames.c tests/runtimes/frames.sh \
	tests/runtimes/go.sh tests/runtimes/spin.go \
	tests/runtimes/shares.sh tests/runtimes/programs
