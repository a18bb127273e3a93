unspool_SOURCES += \
	src/cli/stack/frame.c src/cli/stack/frame.h \
	src/cli/stack/print.c src/cli/stack/print.h \
	src/cli/stack/stack.c \
	src/cli/stack/threads.c src/cli/stack/threads.h
