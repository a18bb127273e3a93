bin_PROGRAMS += unspool
unspool_SOURCES = src/cli/main.c src/cli/commands.h
unspool_LDADD = libcli.la libunspool.la
# Holding its own copy of libunspool, the command runs wherever it is put.
unspool_LDFLAGS = -static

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

include src/cli/record.inc
include src/cli/stack.inc
