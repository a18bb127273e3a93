# A fuzz target's main(). It is in an archive, so libFuzzer's own wins where that is linked too.
FUZZ_DRIVER = tests/support/libreplay.la
check_LTLIBRARIES += tests/support/libreplay.la
tests_support_libreplay_la_SOURCES = tests/support/replay.c

TESTS += tests/fuzz/replay.sh
EXTRA_DIST += tests/fuzz/replay.sh tests/fuzz/README.md tests/fuzz/seeds \
	$(wildcard $(srcdir)/tests/fuzz/findings)
