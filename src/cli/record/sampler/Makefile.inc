# The sampler holds its own copy of libunspool, so that a program has one library to find and load.
samplerexecdir = $(pkglibexecdir)
if BUILD_SHARED
samplerexec_LTLIBRARIES = unspool-sampler.la
endif
unspool_sampler_la_SOURCES = \
	src/cli/record/sampler/actions.c \
	src/cli/record/sampler/altstack.c \
	src/cli/record/sampler/budget.c \
	src/cli/record/sampler/channel.h \
	src/cli/record/sampler/exec.c \
	src/cli/record/sampler/sampler.h \
	src/cli/record/sampler/segments.c \
	src/cli/record/sampler/send.c \
	src/cli/record/sampler/signals.c \
	src/cli/record/sampler/start.c \
	src/cli/record/sampler/threads.c
unspool_sampler_la_LIBADD = $(libunspool_la_OBJECTS) $(libunspool_la_LIBADD) -ldl -lpthread
unspool_sampler_la_LDFLAGS = $(LIBRARY_LDFLAGS) -module -shared -avoid-version \
	-Wl,--gc-sections -Wl,--version-script=$(srcdir)/src/cli/record/sampler/sampler.map
EXTRA_unspool_sampler_la_DEPENDENCIES = $(libunspool_la_OBJECTS) $(libunspool_la_DEPENDENCIES) \
	src/cli/record/sampler/sampler.map
EXTRA_DIST += src/cli/record/sampler/sampler.map
