unspool_SOURCES += \
	src/cli/stack/perf_map.c src/cli/stack/perf_map.h \
	src/cli/stack/stack.c \
	src/cli/stack/threads.c src/cli/stack/threads.h
