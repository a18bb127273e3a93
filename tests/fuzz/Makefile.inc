# A fuzz target's main(). It is in an archive, so libFuzzer's own wins where that is linked too.
FUZZ_DRIVER = tests/support/libreplay.la
check_LTLIBRARIES += tests/support/libreplay.la
tests_support_libreplay_la_SOURCES = tests/support/replay.c

check_PROGRAMS += tests/fuzz/accessors tests/fuzz/cfi tests/fuzz/code tests/fuzz/core \
	tests/fuzz/elf tests/fuzz/expr tests/fuzz/lines tests/fuzz/perf
tests_fuzz_accessors_LDADD = $(FUZZ_DRIVER) libcompat.la
tests_fuzz_cfi_LDADD = $(FUZZ_DRIVER) libengine.la
tests_fuzz_code_LDADD = $(FUZZ_DRIVER) libengine.la
tests_fuzz_core_LDADD = $(FUZZ_DRIVER) libunspool.la
tests_fuzz_elf_LDADD = $(FUZZ_DRIVER) libengine.la
tests_fuzz_expr_LDADD = $(FUZZ_DRIVER) libengine.la
tests_fuzz_lines_LDADD = $(FUZZ_DRIVER) libengine.la
tests_fuzz_perf_LDADD = $(FUZZ_DRIVER) libcli.la libunspool.la libengine.la

TESTS += tests/fuzz/replay.sh
EXTRA_DIST += tests/fuzz/replay.sh tests/fuzz/README.md tests/fuzz/seeds \
	$(wildcard $(srcdir)/tests/fuzz/findings)
