unspool_SOURCES += src/cli/record.c src/cli/run.c
libcli_la_SOURCES += \
	src/cli/child.c src/cli/child.h \
	src/cli/collect.c src/cli/collect.h \
	src/cli/pprof.c \
	src/cli/program.c src/cli/program.h \
	src/cli/receive.c src/cli/receive.h \
	src/cli/svg.c

noinst_LTLIBRARIES += libpreload.la
libcli_la_LIBADD += libpreload.la
libpreload_la_SOURCES = src/cli/preload.c src/cli/preload.h
libpreload_la_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"' \
	-DLIBEXECDIR='"$(libexecdir)"'
$(libpreload_la_OBJECTS): config.status

# The sampler holds its own copy of libunspool, so that a program has one library to find and load.
samplerexecdir = $(pkglibexecdir)
if BUILD_SHARED
samplerexec_LTLIBRARIES = unspool-sampler.la
endif
unspool_sampler_la_SOURCES = \
	src/cli/sampler/channel.h \
	src/cli/sampler/exec.c \
	src/cli/sampler/sampler.h \
	src/cli/sampler/segments.c \
	src/cli/sampler/send.c \
	src/cli/sampler/signals.c \
	src/cli/sampler/start.c \
	src/cli/sampler/threads.c
unspool_sampler_la_LIBADD = $(libunspool_la_OBJECTS) $(libunspool_la_LIBADD) -ldl -lpthread
unspool_sampler_la_LDFLAGS = $(LIBRARY_LDFLAGS) -module -shared -avoid-version \
	-Wl,--gc-sections -Wl,--version-script=$(srcdir)/src/cli/sampler/sampler.map
EXTRA_unspool_sampler_la_DEPENDENCIES = $(libunspool_la_OBJECTS) $(libunspool_la_DEPENDENCIES) \
	src/cli/sampler/sampler.map
EXTRA_DIST += src/cli/sampler/sampler.map
