unspool_SOURCES += src/cli/stack/stack.c src/cli/stack/threads.c src/cli/stack/threads.h
