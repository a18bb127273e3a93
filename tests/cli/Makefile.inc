CLI_TEST_LIBS = libcli.la libengine.la $(PUBLIC_TEST_LIBS)

include tests/cli/profile/Makefile.inc
include tests/cli/stack/Makefile.inc
if HOST_X86_64
include tests/cli/perf/Makefile.inc
include tests/cli/record/Makefile.inc
endif
