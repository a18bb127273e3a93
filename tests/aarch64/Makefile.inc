check_PROGRAMS += tests/aarch64/cores tests/aarch64/states
TESTS += tests/aarch64/cores tests/aarch64/states
tests_aarch64_cores_LDADD = $(ENGINE_TEST_LIBS)
tests_aarch64_states_LDADD = $(PUBLIC_TEST_LIBS)

AARCH64_TESTS = tests/aarch64/features.sh tests/aarch64/oracle.sh tests/aarch64/pages.sh \
	tests/aarch64/system.sh
if HOST_AARCH64
check_PROGRAMS += tests/aarch64/guesses tests/aarch64/restart
TESTS += tests/aarch64/guesses tests/aarch64/restart $(AARCH64_TESTS)
endif
tests_aarch64_guesses_LDADD = $(ENGINE_TEST_LIBS) -ldl
tests_aarch64_restart_LDADD = $(ENGINE_TEST_LIBS)
tests_aarch64_restart_LDFLAGS = -Wl,--wrap=usp_task_sleep

EXTRA_DIST += $(AARCH64_TESTS) tests/aarch64/common.sh tests/aarch64/emulate.sh \
	tests/aarch64/features.c tests/aarch64/guest.sh tests/aarch64/launch.c tests/aarch64/oracle.c \
	tests/aarch64/made_program.h \
	tests/aarch64/scalable.c tests/aarch64/target.c tests/aarch64/throws.cc tests/aarch64/tracer.c
