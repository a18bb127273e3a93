include src/x86_64/guess.inc

libengine_la_SOURCES += \
	src/x86_64/cache.c src/x86_64/cache.h \
	src/x86_64/context.h \
	src/x86_64/interpret.c \
	src/x86_64/memo.c src/x86_64/memo.h \
	src/x86_64/move.h \
	src/x86_64/resolve.c src/x86_64/resolve.h \
	src/x86_64/shape.c src/x86_64/shape.h \
	src/x86_64/stride.h \
	src/x86_64/trace.c src/x86_64/trace.h \
	src/x86_64/walk.c src/x86_64/walk.h
EXTRA_DIST += src/x86_64/entry.inc
