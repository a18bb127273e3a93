include_HEADERS = include/unspool.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = unspool.pc

lib_LTLIBRARIES += libunspool.la
libunspool_la_SOURCES = src/api/end.c src/api/entry.S src/api/error.c src/api/jit.c src/api/live.c \
	src/api/local.c src/api/print.c src/api/remote.c src/api/source.c src/api/stacks.c \
	$(LIBGCC_HOOK_SOURCES)
libunspool_la_LIBADD = libengine.la $(LIBGCC_HOOK_LIBS)
libunspool_la_LDFLAGS = $(LIBRARY_LDFLAGS) -version-info 1:0:1 \
	-Wl,--version-script=$(srcdir)/src/api/unspool.map
EXTRA_libunspool_la_DEPENDENCIES = src/api/unspool.map
EXTRA_DIST += src/api/unspool.map
