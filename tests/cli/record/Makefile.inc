RECORD_CHECKS = \
	tests/cli/record/examples.sh \
	tests/cli/record/formats.sh \
	tests/cli/record/harmless.sh \
	tests/cli/record/process.sh \
	tests/cli/record/run.sh \
	tests/cli/record/samples.sh
TESTS += $(RECORD_CHECKS)
EXTRA_DIST += $(RECORD_CHECKS) \
	tests/cli/record/common.sh \
	tests/cli/record/dear.c \
	tests/cli/record/flame-driver.html \
	tests/cli/record/host.c \
	tests/cli/record/plugin.c \
	tests/cli/record/spin.h \
	tests/cli/record/stacks.c \
	tests/cli/record/user.c \
	tests/cli/record/workload.c
