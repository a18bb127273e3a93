RECORD_CHECKS = \
	tests/record/examples.sh \
	tests/record/formats.sh \
	tests/record/process.sh \
	tests/record/run.sh \
	tests/record/samples.sh
TESTS += $(RECORD_CHECKS)
EXTRA_DIST += $(RECORD_CHECKS) \
	tests/record/common.sh \
	tests/record/flame-driver.html \
	tests/record/host.c \
	tests/record/plugin.c \
	tests/record/spin.h \
	tests/record/user.c \
	tests/record/workload.c
