REMOTE_TESTS = tests/remote/live tests/remote/process
if HOST_X86_64
REMOTE_TESTS += tests/remote/announced tests/remote/core tests/remote/growth tests/remote/modules \
	tests/remote/precise tests/remote/snapshot
TESTS += tests/remote/jits.sh tests/remote/layouts.sh tests/remote/refresh.sh
endif
TESTS += tests/remote/members.sh
check_PROGRAMS += $(REMOTE_TESTS)
TESTS += $(REMOTE_TESTS)
EXTRA_DIST += \
	tests/remote/jits.sh tests/remote/made_object.h tests/remote/map_member.h \
	tests/remote/members.sh \
	tests/remote/refresh.c tests/remote/refresh.sh \
	tests/remote/core_seed.c tests/remote/inspect.c tests/remote/layouts.sh \
	tests/remote/library.c tests/remote/made_core.h tests/remote/self.h tests/remote/target.c

REMOTE_BUILD_ID = -Wl,--build-id=0x0123456789abcdef
tests_remote_announced_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_announced_LDADD = $(PUBLIC_TEST_LIBS)
tests_remote_precise_LDADD = $(PUBLIC_TEST_LIBS)
tests_remote_core_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_core_LDFLAGS = $(REMOTE_BUILD_ID)
tests_remote_core_LDADD = $(PUBLIC_TEST_LIBS)
tests_remote_growth_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_growth_LDADD = $(PUBLIC_TEST_LIBS)
tests_remote_live_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_live_LDADD = $(PUBLIC_TEST_LIBS)
tests_remote_modules_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_modules_LDFLAGS = $(REMOTE_BUILD_ID)
tests_remote_modules_LDADD = $(PUBLIC_TEST_LIBS) -ldl
tests_remote_process_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_process_LDFLAGS = $(REMOTE_BUILD_ID)
tests_remote_process_LDADD = $(ENGINE_TEST_LIBS)
tests_remote_snapshot_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_remote_snapshot_LDADD = $(PUBLIC_TEST_LIBS)
