unspool_SOURCES += \
	src/cli/stack/halt.c src/cli/stack/halt.h \
	src/cli/stack/stack.c \
	src/cli/stack/task.c src/cli/stack/task.h \
	src/cli/stack/threads.c src/cli/stack/threads.h
