# What a test program links: the engine's internals, or the installed face of the library.
ENGINE_TEST_LIBS = libengine.la -lcmocka -lpthread
PUBLIC_TEST_LIBS = libunspool.la -lcmocka -lpthread -ldl

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export SRCDIR='$(abs_srcdir)' BUILDDIR='$(abs_builddir)'; \
	unset DEBUGINFOD_URLS;

EXTRA_DIST += dev .ci/run .clang-format .clang-tidy

# Test code includes these as "support/NAME.h".
AM_CPPFLAGS += -I$(srcdir)/tests
EXTRA_DIST += tests/.shellcheckrc tests/support/count.sh tests/support/entry.h tests/support/interleave.h \
	tests/support/host.h tests/support/libgcc.h tests/support/restorer.h \
	tests/support/probe.h tests/support/random.h tests/support/script.sh tests/support/shadow.h \
	tests/support/sites.h tests/support/unit.h tests/support/layers.sh tests/support/machine.h \
	tests/support/may_trace.c tests/support/uncounted.h

# What `make check` builds before it runs anything.
test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_LTLIBRARIES)

# `make check`, then the number of cases in all the programs and scripts.
check-counted:
	@rm -f $(TEST_LOGS) $(TEST_SUITE_LOG); status=0; \
	$(MAKE) $(AM_MAKEFLAGS) check VERBOSE=1 || status=$$?; \
	test ! -e $(TEST_SUITE_LOG) || bash $(srcdir)/tests/support/count.sh $(TEST_LOGS); exit $$status

# The tests that are built with this tree's compiler and flags; the scripts compile their own code.
list-unit-tests:
	@echo $(filter-out %.sh,$(TESTS)) tests/fuzz/replay.sh

.PHONY: test-programs check-counted list-unit-tests

if HAVE_CMOCKA
include tests/common/Makefile.inc
include tests/walk/Makefile.inc
include tests/aarch64/Makefile.inc
include tests/dwarf/Makefile.inc
include tests/models/Makefile.inc
include tests/elf/Makefile.inc
include tests/image/Makefile.inc
include tests/local/Makefile.inc
include tests/remote/Makefile.inc
include tests/exceptions/Makefile.inc
include tests/compat/Makefile.inc
include tests/cli/Makefile.inc
include tests/release/Makefile.inc
include tests/harm/Makefile.inc
include tests/jit/Makefile.inc
include tests/lines/Makefile.inc
include tests/ids/Makefile.inc
# The fixtures of these are written in x86_64 code.
if HOST_X86_64
include tests/x86_64/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/races/Makefile.inc
include tests/hosts/Makefile.inc
include tests/exact/Makefile.inc
include tests/runtimes/Makefile.inc
include tests/clients/Makefile.inc
else
dist-hook:
	@echo 'A tarball made on this machine would lack some tests: make it on x86_64.' >&2; exit 1
endif
else
# A tarball made here would lack the tests.
dist-hook: check-local
check-local:
	@echo 'The tests need cmocka (libcmocka-dev): install it and run configure again.' >&2; exit 1
endif
