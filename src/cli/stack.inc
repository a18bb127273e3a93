unspool_SOURCES += \
	src/cli/halt.c src/cli/halt.h \
	src/cli/stack.c \
	src/cli/task.c src/cli/task.h \
	src/cli/threads.c src/cli/threads.h
