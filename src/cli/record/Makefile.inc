unspool_SOURCES += src/cli/record/record.c src/cli/record/run.c
libcli_la_SOURCES += \
	src/cli/record/child.c src/cli/record/child.h \
	src/cli/record/collect.c src/cli/record/collect.h \
	src/cli/record/inside.c src/cli/record/inside.h \
	src/cli/record/program.c src/cli/record/program.h \
	src/cli/record/receive.c src/cli/record/receive.h \
	src/cli/record/segments.c src/cli/record/segments.h \
	src/cli/record/session.c src/cli/record/session.h \
	src/cli/record/summary.c src/cli/record/summary.h

noinst_LTLIBRARIES += libpreload.la
libcli_la_LIBADD += libpreload.la
libpreload_la_SOURCES = src/cli/record/preload.c src/cli/record/preload.h
libpreload_la_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"' \
	-DLIBEXECDIR='"$(libexecdir)"'
$(libpreload_la_OBJECTS): config.status

include src/cli/record/outside/Makefile.inc
include src/cli/record/sampler/Makefile.inc
