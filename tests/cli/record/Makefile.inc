RECORD_CHECKS = \
	tests/cli/record/attach.sh \
	tests/cli/record/examples.sh \
	tests/cli/record/formats.sh \
	tests/cli/record/harmless.sh \
	tests/cli/record/names.sh \
	tests/cli/record/outside.sh \
	tests/cli/record/process.sh \
	tests/cli/record/run.sh \
	tests/cli/record/samples.sh
TESTS += $(RECORD_CHECKS)
EXTRA_DIST += $(RECORD_CHECKS) \
	tests/cli/record/common.sh \
	tests/cli/record/dear.c \
	tests/cli/record/flame-driver.html \
	tests/cli/record/forbid.c \
	tests/cli/record/host.c \
	tests/cli/record/plugin.c \
	tests/cli/record/server.c \
	tests/cli/record/spin.go \
	tests/cli/record/spin.h \
	tests/cli/record/stacks.c \
	tests/cli/record/user.c \
	tests/cli/record/workload.c
