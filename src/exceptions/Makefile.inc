# The drop-in's libunwind.so.8 has a copy too.
noinst_LTLIBRARIES += libexceptions.la
libexceptions_la_SOURCES = $(LANDING_SOURCES) \
	src/exceptions/abi.h \
	src/exceptions/describe.c src/exceptions/describe.h \
	src/exceptions/entry.S \
	src/exceptions/frame.c src/exceptions/frame.h \
	src/exceptions/inspect.c \
	src/exceptions/lsda.c src/exceptions/lsda.h \
	src/exceptions/phases.c \
	src/exceptions/plugin_libgcc.c \
	src/exceptions/sites.c src/exceptions/sites.h
# Registers that are stored one by one and then loaded in pairs stall the processor.
libexceptions_la_CFLAGS = $(AM_CFLAGS) -fno-tree-vectorize -fno-tree-slp-vectorize

lib_LTLIBRARIES += libunspool-exceptions.la
libunspool_exceptions_la_SOURCES = $(LIBGCC_HOOK_SOURCES)
libunspool_exceptions_la_LIBADD = libexceptions.la libengine.la $(LIBGCC_HOOK_LIBS)
# Much of the engine is never reached from here, and would spread a first throw over more pages.
libunspool_exceptions_la_LDFLAGS = $(LIBRARY_LDFLAGS) -Wl,--gc-sections -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/src/exceptions/exceptions.map
EXTRA_libunspool_exceptions_la_DEPENDENCIES = src/exceptions/exceptions.map
pkgconfig_DATA += unspool-exceptions.pc
EXTRA_DIST += src/exceptions/exceptions.map
