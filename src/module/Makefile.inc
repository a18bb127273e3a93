include src/module/files.inc
include src/module/remote.inc
include src/module/jit.inc

libengine_la_SOURCES += \
	src/module/loaded.c src/module/loaded.h \
	src/module/startup.c src/module/startup.h
