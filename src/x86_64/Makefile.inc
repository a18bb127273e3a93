libengine_la_SOURCES += \
	src/x86_64/context.h \
	src/x86_64/entry.h \
	src/x86_64/reduce.c

include src/x86_64/guess/Makefile.inc
