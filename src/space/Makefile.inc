include src/space/remote.inc
include src/space/accessors.inc

libengine_la_SOURCES += \
	src/space/local.c src/space/local.h \
	src/space/local_code.c src/space/local_code.h \
	src/space/local_memo.c src/space/local_memo.h \
	src/space/local_shapes.c src/space/local_shapes.h \
	src/space/local_stack.c src/space/local_stack.h
