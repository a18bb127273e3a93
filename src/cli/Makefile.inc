bin_PROGRAMS += unspool
unspool_SOURCES = src/cli/main.c src/cli/commands.h src/cli/report.c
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
	src/cli/calltree.c src/cli/calltree.h \
	src/cli/demangle.c src/cli/demangle.h \
	src/cli/folded.c \
	src/cli/intern.c src/cli/intern.h \
	src/cli/message.c src/cli/message.h \
	src/cli/options.c src/cli/options.h \
	src/cli/output.c src/cli/output.h \
	src/cli/profile.c src/cli/profile.h \
	src/cli/symbolize.c src/cli/symbolize.h \
	src/cli/symlist.c src/cli/symlist.h \
	src/cli/text.c src/cli/text.h \
	src/cli/tree.c \
	src/cli/writer.c src/cli/writer.h

# From a perf recording to a profile.
libcli_la_SOURCES += \
	src/cli/perf/cursor.h \
	src/cli/perf/files.c src/cli/perf/files.h \
	src/cli/perf/header.c src/cli/perf/header.h \
	src/cli/perf/kernel.c src/cli/perf/kernel.h \
	src/cli/perf/order.c src/cli/perf/order.h \
	src/cli/perf/reader.c src/cli/perf/reader.h \
	src/cli/perf/record.c src/cli/perf/record.h \
	src/cli/perf/replay.c src/cli/perf/replay.h \
	src/cli/perf/stacks.c src/cli/perf/stacks.h \
	src/cli/perf/store.c src/cli/perf/store.h \
	src/cli/perf/summary.c src/cli/perf/summary.h \
	src/cli/perf/tasks.c src/cli/perf/tasks.h

include src/cli/record.inc
include src/cli/stack.inc
