unspool_SOURCES += src/cli/perf/report.c
libcli_la_SOURCES += \
	src/cli/perf/files.c src/cli/perf/files.h \
	src/cli/perf/header.c src/cli/perf/header.h \
	src/cli/perf/kernel.c src/cli/perf/kernel.h \
	src/cli/perf/record.c src/cli/perf/record.h \
	src/cli/perf/replay.c src/cli/perf/replay.h \
	src/cli/perf/scan.c src/cli/perf/scan.h \
	src/cli/perf/sorter.c src/cli/perf/sorter.h \
	src/cli/perf/stacks.c src/cli/perf/stacks.h \
	src/cli/perf/store.c src/cli/perf/store.h \
	src/cli/perf/summary.c src/cli/perf/summary.h \
	src/cli/perf/tasks.c src/cli/perf/tasks.h
