CLIENT_TESTS = tests/clients/heaptrack.sh tests/clients/perf.sh tests/clients/strace.sh \
	tests/clients/gperftools.sh tests/clients/bench.sh
TESTS += $(CLIENT_TESTS)
EXTRA_DIST += $(CLIENT_TESTS) tests/clients/clients.sh tests/clients/burn.c \
	tests/clients/wrong.c tests/clients/results.py
