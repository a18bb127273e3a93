bin_PROGRAMS += unspool
unspool_SOURCES = src/cli/main.c src/cli/commands.h
# Holding its own copy of libunspool, the command runs wherever it is put. It links the objects,
# since --disable-static leaves no archive, but not the hooks: it has no generated code.
COMMAND_API_OBJECTS = $(filter-out $(LIBGCC_HOOK_SOURCES:.c=.lo),$(libunspool_la_OBJECTS))
unspool_LDADD = libcli.la $(COMMAND_API_OBJECTS) libengine.la
unspool_DEPENDENCIES = $(unspool_LDADD)

# All but the commands' entry points, so that tests can link it.
noinst_LTLIBRARIES += libcli.la
libcli_la_LIBADD = $(COMMAND_LIBS)
libcli_la_SOURCES = \
	src/cli/alloc.c src/cli/alloc.h \
	src/cli/clock.h \
	src/cli/escape.c src/cli/escape.h \
	src/cli/intern.c src/cli/intern.h \
	src/cli/machine.c src/cli/machine.h \
	src/cli/message.c src/cli/message.h \
	src/cli/options.c src/cli/options.h \
	src/cli/output.c src/cli/output.h \
	src/cli/procs.c src/cli/procs.h \
	src/cli/text.c src/cli/text.h

include src/cli/profile/Makefile.inc
include src/cli/lookup/Makefile.inc
include src/cli/perf/Makefile.inc
include src/cli/record/Makefile.inc
include src/cli/stack/Makefile.inc
